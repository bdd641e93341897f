"""The times of the command line, on a small run and on a large record."""

import json

from bench.pairs import scratch, spread, timed
from harness import BINARY, environment

HOSTS, TASKS = 1000, 100


def enlarged(record):
    """A real record, with its one task repeated for many hosts."""
    task = next(line["task"] for line in record if "task" in line)
    lines = [line for line in record if "run" in line or "play" in line]
    for n in range(HOSTS * TASKS):
        times = {key: task[key] + n / 200 for key in ("queued", "started", "ended")}
        lines.append({"task": {**task, **times, "id": n + 1, "host": f"h{n % HOSTS}", "name": f"task {n // HOSTS}"}})
    lines.append({"end": {**record[-1]["end"], "at": times["ended"]}})
    return "".join(json.dumps(line) + "\n" for line in lines)


def commands(options):
    with scratch(environment(options.ansible)) as project:

        def milliseconds(*arguments):
            runs = [timed(project, BINARY, *arguments, guard=None) for _ in range(options.pairs or 3)]
            return spread([1000 * seconds for seconds, _ in runs], 0) + " ms"

        project.hosts("h1")
        project.tasks("- debug: {}")
        timed(project)
        large = project.write("large.jsonl", enlarged(project.records()[0]))
        figures = {
            "run -- true": milliseconds("run", "--", "true"),
            "report, 1 task": milliseconds("report"),
            "report, 100,000 tasks": milliseconds("report", large),
            "report --html, 100,000 tasks": milliseconds("report", large, "--html", "page.html"),
        }
        project.forkguard("enable", "--config", "ansible.cfg")
        figures["check"] = milliseconds("check")

        project.tasks("- shell: echo > $CASE_TMP/asleep; sleep 600")
        run = project.start()
        project.wait_for_file("asleep")
        for command in ("diagnose", "top"):
            figures[f"{command}, 1 worker"] = milliseconds(command, "--json", run.controller().pid)
    return "; ".join(f"{name}: {figure}" for name, figure in figures.items())
