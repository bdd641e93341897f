"""Plugins and roles that other people wrote."""

import re

from bench.pairs import scratch, spread, timed
from harness import debops, environment

# bash reports the time of every process that was waited for. In DebOps's own PID namespace that is all of them.
CPU_SECONDS = ["bash", "-c", 'TIMEFORMAT="CPU %U %S"; time "$@"', "bash"]


def large_tables(project):
    project.hosts("h[1:20]")
    project.tasks(
        """
        - debug: {msg: "{{ ('www.%s.example.co.uk' % inventory_hostname) | community.dns.get_registrable_domain }}"}
        - debug: {msg: "{{ '192.0.2.7/24' | ansible.utils.ipaddr('network') }}"}
        """
        * 2
    )


def debops_cpu(options):
    with scratch(environment(options.ansible, "debops", debops.PACKAGES)) as project:
        command = debops.fill(project, hosts=[f"h[1:{20 * options.scale}]"], roles=options.roles)
        ratios, stock = [], []
        for _ in range(options.pairs or 1):
            runs = [timed(project, *CPU_SECONDS, *command, guard=guard)[1] for guard in (None, "callback")]
            assert runs[0].recap == runs[1].recap, "the recaps differ"
            theirs, ours = (sum(map(float, re.findall(r"^CPU (\S+) (\S+)$", run.stderr, re.M)[-1])) for run in runs)
            ratios.append(theirs / ours)
            stock.append(theirs)
        return f"{spread(ratios)}x, target 2.5x; stock {spread(stock)} s of CPU; {len(project.recorded_tasks())} tasks"
