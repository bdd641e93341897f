"""Run the benchmarks. A figure is the median, then the least and the greatest; a ratio is the peer's time over ours."""

import argparse
import functools
import os
import time
from pathlib import Path

from bench import commands, fleet, hangs, large, memory, playbooks, real, supervision, targets
from bench.pairs import Comparison
from harness import collections_package, services
from harness.environments import NEWEST, PYTHONS

WORKLOADS = {
    "tasks": Comparison(playbooks.tasks, 4),
    "roles": Comparison(playbooks.roles, 4),
    "hosts-100": Comparison(playbooks.inventory(100, gathered=True), None, pairs=1),
    "hosts-1000": Comparison(playbooks.inventory(1000, gathered=True), 4, pairs=1),
    "set-facts-100": Comparison(playbooks.inventory(100, gathered=False), None, pairs=1),
    "mitogen": Comparison(playbooks.modules(10, 3), 2.3, mitogen=True),
    "mitogen-ssh": Comparison(playbooks.modules(10, 3), 2.3, mitogen=True, ssh=True),
    "mitogen-ssh-long": Comparison(playbooks.modules(10, 10), 2.3, mitogen=True, ssh=True),
    "fleet": Comparison(fleet.fleet, 3),
    "debops": real.debops_cpu,
    "modules": Comparison(playbooks.modules(5, 1), 1),
    "modules-different": Comparison(playbooks.different_modules, 1),
    "modules-ssh": Comparison(playbooks.modules(5, 1), 1, ssh=True),
    "plugins": Comparison(playbooks.plugins, 1),
    "plugins-100": Comparison(functools.partial(playbooks.plugins, hosts=100), 1),
    "vars-files": Comparison(playbooks.vars_files, 3),
    "large-variables": Comparison(playbooks.large_variables, 1),
    "hostvars-walk": Comparison(large.hostvars_walk, 1.5),
    "extra-variables": Comparison(large.extra_variables, 1),
    "large-tables": Comparison(real.large_tables, 1, version="2.22", beside=collections_package.ENVIRONMENT),
    "aws": Comparison(real.aws, 1, version="2.22", beside=(services.NAME, services.PACKAGES)),
    "vars-plugin": Comparison(large.vars_plugin, 1),
    "callback": Comparison(large.collecting_callback, 1),
    "single": Comparison(playbooks.single, 0.85, pairs=9),
    "single-run": Comparison(playbooks.single, 1, pairs=9, guard="run"),
    "tasks-watch": Comparison(playbooks.tasks, None, mode="watch"),
    "large-result": Comparison(playbooks.large_result, 1),
    "long-loop": Comparison(playbooks.long_loop, 1, pairs=1),
    "memory": memory.at_fifty_forks,
    "memory-shared": memory.with_a_shared_result,
    "memory-extra": memory.with_extra_variables,
    "memory-long": memory.over_a_long_run,
    "kill": supervision.kill_latency,
    "hang": hangs.hang_latency,
    "diagnose": hangs.diagnose_unguarded,
    "idle": supervision.idle_workers,
    "target-cause": targets.cause_latency,
    "target-hosts": targets.slow_hosts,
    "target-crowd": targets.crowded_target,
    "commands": commands.commands,
}


def main():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--ansible", default=NEWEST, choices=PYTHONS)
    parser.add_argument("--pairs", type=int, help="instead of each workload's own number")
    parser.add_argument("--scale", type=float, default=1, help="multiply the hosts of each compared playbook")
    parser.add_argument("--alone", action="store_true", help="time a compared playbook once, without its peer")
    parser.add_argument("--roles", type=int, help="only this many of DebOps's roles")
    parser.add_argument("--mode", choices=["auto", "spawn", "watch"])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy a compared playbook there, for profiling")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    print(f"Ansible {options.ansible}, Python {PYTHONS[options.ansible]}, {os.cpu_count()} cores")
    print(f"load average {os.getloadavg()[0]:.1f}", flush=True)
    began = time.monotonic()
    for name in options.workloads or WORKLOADS:
        print(f"{name:16} {WORKLOADS[name](options)}", flush=True)
    print(f"took {time.monotonic() - began:.0f} s")


main()
