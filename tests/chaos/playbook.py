"""A playbook whose every task leaves a side effect, and the audit of those against the results."""

import json
from collections import Counter

FAULT_KINDS = {"worker-died", "worker-stopped"}

# Each kind of step appends "HOST STEP" to the ledger. They differ in the worker's fate
# (reused or replaced) and in what is in flight when a fault comes.
STEPS = {
    "module": "shell: echo {{{{ inventory_hostname }}}} {step} >> $CASE_TMP/ledger; sleep {pause}",
    "lookup": """set_fact: {{seen: "{{{{ lookup('pipe', 'echo ' ~ inventory_hostname ~ ' {step} >> $CASE_TMP/ledger; sleep {pause}') }}}}"}}""",  # noqa: E501
    "plugin": "effect: {{step: {step}, pause: {pause}, size: {size}}}",
}

EFFECT = """
    import os, time
    from ansible.plugins.action import ActionBase

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            args = self._task.args
            with open(os.environ["CASE_TMP"] + "/ledger", "a") as ledger:
                ledger.write("%s %s\\n" % (task_vars["inventory_hostname"], args["step"]))
            time.sleep(args["pause"])
            return {"payload": "x" * args["size"]}
"""

RESULTS = """
    import json, os
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "notification"
        CALLBACK_NAME = "results"

        def note(self, result, failed):
            data = result._result
            kind = data.get("forkguard", {}).get("kind")
            line = [result._host.name, result._task.name, failed, kind, failed and str(data.get("msg"))]
            with open(os.environ["CASE_TMP"] + "/results", "a") as results:
                results.write(json.dumps(line) + "\\n")

        def v2_runner_on_ok(self, result):
            self.note(result, False)

        def v2_runner_on_failed(self, result, ignore_errors=False):
            self.note(result, True)

        def v2_runner_on_unreachable(self, result):
            self.note(result, True)
"""


def write(project, random, hosts, steps):
    """Write the playbook, and return the (host, step) pairs that it must give one result each."""
    project.hosts(f"h[1:{hosts}]")
    project.write("action_plugins/effect.py", EFFECT)
    project.write("callback_plugins/results.py", RESULTS)
    tasks = []
    for step in range(steps):
        template = STEPS[random.choice(sorted(STEPS))]
        action = template.format(step=step, pause=random.choice([0, 0.05, 0.3]), size=random.choice([0, 300_000]))
        tasks.append(f"- name: '{step}'\n  {action}\n  ignore_errors: true")
    project.tasks("\n".join(tasks), strategy=random.choice(["linear", "free", "host_pinned"]))
    return {(f"h{host}", str(step)) for host in range(1, hosts + 1) for step in range(steps)}


def _lines(path):
    return path.read_text().splitlines() if path.exists() else []


def results(project):
    return [json.loads(line) for line in _lines(project.dir / "results")]


def audit(project, expected, worker_faults):
    """Return the broken promises of a finished run."""
    effects = Counter(tuple(line.split()) for line in _lines(project.dir / "ledger"))
    outcomes = results(project)
    counts = Counter((host, step) for host, step, *_ in outcomes)
    problems = [f"{pair} ran {count} times" for pair, count in effects.items() if count > 1]
    problems += [f"{pair} has {count} results" for pair, count in counts.items() if count > 1]
    if lost := sorted(expected - set(counts)):
        problems.append(f"{len(lost)} tasks have no result, such as {lost[0]}")
    for host, step, failed, kind, message in outcomes:
        if not failed and not effects[host, step]:
            problems.append(f"{host, step} succeeded without running")
        if failed and kind not in FAULT_KINDS:
            problems.append(f"{host, step} failed for another reason than its fault: {message}")
    failures = sum(failed for _, _, failed, *_ in outcomes)
    if failures > worker_faults:
        problems.append(f"{worker_faults} faults in workers cost {failures} tasks")
    return problems
