"""How soon a provable hang is acted on, and how fast `diagnose` reads a large unguarded run."""

from bench.pairs import scratch, spread, timed
from bench.supervision import BYSTANDERS, STOPWATCH, WORKERS, crowd
from harness import BINARY, environment, wait_for

HANGS = 12

HANG = """
    import fcntl, os, random, subprocess, threading, time
    from ansible.plugins.action import ActionBase

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            kind = self._task.args["kind"]
            time.sleep(random.choice([0, 1, 2]) * random.random())  # at the task's start, and between two looks
            held = open(os.environ["CASE_TMP"] + "/lock", "a")
            fcntl.flock(held, fcntl.LOCK_EX)
            with open(os.environ["CASE_TMP"] + "/hung", "a") as log:
                print(time.monotonic(), file=log)
            if kind == "lock":
                threading.Event().wait()
            elif kind == "flock":
                fcntl.flock(open(held.name), fcntl.LOCK_EX)
            else:
                subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE).wait()
"""


def hang_latency(options):
    with scratch(environment(options.ansible)) as project:
        project.write("action_plugins/hang.py", HANG)
        project.write("callback_plugins/stopwatch.py", STOPWATCH)
        project.hosts("h1")
        kinds = ["lock", "flock", "cycle"] * (HANGS // 3)
        project.tasks("".join(f"- hang: {{kind: {kind}}}\n" for kind in kinds), ignore_errors=True)
        crowd(project)
        timed(project, guard="callback", mode=options.mode)
        hung, reported = (map(float, (project.dir / name).read_text().split()) for name in ("hung", "reported"))
        delays = [end - start for start, end in zip(hung, reported, strict=True)]
    return f"{spread(delays)} s from {len(delays)} hangs to their failures, target 2 s, among {BYSTANDERS} processes"


def diagnose_unguarded(options):
    with scratch(environment(options.ansible)) as project:
        project.hosts(f"h[1:{WORKERS}]")
        project.tasks("- raw: echo >> $CASE_TMP/asleep; sleep 600")
        asleep = project.write("asleep", "")
        run = project.start("--forks", WORKERS, guard=None)
        wait_for(lambda: asleep.stat().st_size == WORKERS, lambda: f"every worker:\n{run!r}", 180)
        crowd(project)
        looks = [timed(project, BINARY, "diagnose", "--json", "--no-stacks", run.pid, guard=None) for _ in range(5)]
        assert all(look.json()["workers"] == WORKERS for _, look in looks)
    times = spread([seconds for seconds, _ in looks])
    return f"{times} s, target 1 s, with {WORKERS} workers and {BYSTANDERS} other processes"
