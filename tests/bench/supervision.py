"""How fast a death is reported, and what watching costs."""

import statistics
import time

from bench.pairs import scratch, spread, timed
from harness import BINARY, environment, wait_for

KILLS = 200
WORKERS = 200
BYSTANDERS = 2000
WATCHED_SECONDS = 10

STOPWATCH = """
    import os, time
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "notification"
        CALLBACK_NAME = "stopwatch"

        def v2_runner_on_failed(self, result, ignore_errors=False):
            with open(os.environ["CASE_TMP"] + "/reported", "a") as log:
                print(time.monotonic(), file=log)
"""


def crowd(project):
    command = f"for n in $(seq {BYSTANDERS}); do sleep 600 & done; echo up; wait"
    project.start("sh", "-c", command, guard=None).wait_for_output("up", 120)


def kill_latency(options):
    with scratch(environment(options.ansible)) as project:
        project.write(
            "action_plugins/die.py",
            """
            import os, signal, time
            from ansible.plugins.action import ActionBase

            class ActionModule(ActionBase):
                def run(self, tmp=None, task_vars=None):
                    if task_vars["inventory_hostname"] == "h2":
                        with open(os.environ["CASE_TMP"] + "/killed", "a") as log:
                            print(time.monotonic(), file=log)
                        os.kill(os.getpid(), signal.SIGKILL)
                    return {}
            """,
        )
        project.write("callback_plugins/stopwatch.py", STOPWATCH)
        project.tasks("- die: {}\n" * KILLS, ignore_errors=True)
        timed(project, guard="callback", mode=options.mode)
        killed, reported = (map(float, (project.dir / name).read_text().split()) for name in ("killed", "reported"))
        delays = [1000 * (end - start) for start, end in zip(killed, reported, strict=True)]
    return (
        f"99th percentile {statistics.quantiles(delays, n=100, method='inclusive')[98]:.0f} ms, target 100 ms; "
        f"median {spread(delays, 0)} ms over {len(delays)} kills"
    )


def idle_workers(options):
    with scratch(environment(options.ansible)) as project:
        project.hosts(f"h[1:{WORKERS}]")
        project.tasks("- debug: {msg: \"{{ lookup('pipe', 'echo >> $CASE_TMP/asleep; exec sleep 600') }}\"}")
        asleep = project.write("asleep", "")
        run = project.start("--forks", WORKERS, guard="callback", mode=options.mode)
        wait_for(lambda: asleep.stat().st_size == WORKERS, lambda: f"every worker:\n{run!r}", 120)
        crowd(project)

        sidecar = run.sidecar()
        sidecar.cpu_percent()
        time.sleep(WATCHED_SECONDS)
        cost = f"{sidecar.cpu_percent():.1f}% of a core and {sidecar.memory_info().rss / 1e6:.0f} MB"
        looks = {
            command: [timed(project, BINARY, command, "--json", run.pid, guard=None)[0] for _ in range(3)]
            for command in ("diagnose", "top")
        }
    return (
        f"{cost}, target 2% and 60 MB, with {WORKERS} workers and {BYSTANDERS} other processes; "
        f"diagnose {spread(looks['diagnose'])} s, target 1 s; top {spread(looks['top'])} s"
    )
