"""Plugins and roles that other people wrote."""

import re

from bench.pairs import scratch, spread, timed
from harness import debops, environment, services
from harness.project import PLAYBOOK

# bash reports the time of every process that was waited for. In DebOps's own PID namespace that is all of them.
CPU_SECONDS = ["bash", "-c", 'TIMEFORMAT="CPU %U %S"; time "$@"', "bash"]
# The modules would run on the targets, so their time is noted apart.
TIMED_PYTHON = """
#!/bin/bash
TIMEFORMAT="CPU %U %S"
{{ time {python} "$@" 2>&3; }} 3>&2 2>>{log}
"""


def large_tables(project):
    project.hosts("h[1:20]")
    project.tasks(
        """
        - debug: {msg: "{{ ('www.%s.example.co.uk' % inventory_hostname) | community.dns.get_registrable_domain }}"}
        - debug: {msg: "{{ '192.0.2.7/24' | ansible.utils.ipaddr('network') }}"}
        """
        * 2
    )


def aws(project):
    inventories = services.start_aws(project)
    project.hosts("h[1:20]")
    lookup = """- debug: {msg: "{{ lookup('amazon.aws.ssm_parameter', 'colour') }}"}"""
    project.tasks(lookup, hosts="targets")
    return *PLAYBOOK, *inventories


def debops_cpu(options):
    with scratch(environment(options.ansible, "debops", debops.PACKAGES), options.scale) as project:
        hosts, log = ["h[1:20]"], project.dir / "modules.log"
        command = debops.fill(project, hosts, options.roles)
        python = project.write("python", TIMED_PYTHON.format(python=project.ansible.python, log=log), executable=True)
        project.hosts(*hosts, ansible_python_interpreter=python)

        def measure(guard):
            log.write_text("")
            run = timed(project, *CPU_SECONDS, *command, guard=guard)[1]
            return run.recap, cpu_in(run.stderr), cpu_in(log.read_text())

        ratios, with_modules, stock = [], [], []
        for _ in range(options.pairs or 1):
            (recap, theirs, their_modules), (our_recap, ours, our_modules) = map(measure, (None, "callback"))
            assert recap == our_recap, "the recaps differ"
            stock.append(theirs - their_modules)
            ratios.append(stock[-1] / (ours - our_modules))
            with_modules.append(theirs / ours)
        return (
            f"{spread(ratios)}x, target 2.5x; stock {spread(stock)} s of CPU; "
            f"{spread(with_modules)}x with the modules; {len(project.recorded_tasks())} tasks"
        )


def cpu_in(text):
    return sum(float(user) + float(system) for user, system in re.findall(r"^CPU (\S+) (\S+)$", text, re.M))
