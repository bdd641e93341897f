"""Strategies, callbacks and Ansible releases that forkguard was not written for."""

import re

import pexpect
import pytest

from harness import plugins, wait_for
from harness.environments import NEWEST

ONE_FAILURE = {"h1": 0, "h2": 1, "h3": 0}


def failures(run):
    return {host: counts["failed"] for host, counts in run.recap.items()}


def test_a_third_party_strategy_is_guarded_and_still_has_its_say(project, mode):
    project.write("strategy_plugins/stamping.py", """
        from ansible.plugins.strategy.linear import StrategyModule as Linear

        class StrategyModule(Linear):
            def _queue_task(self, host, task, task_vars, play_context):
                task_vars["stamp"] = "stamped " + host.name
                return super()._queue_task(host, task, task_vars, play_context)
    """)  # fmt: skip
    project.tasks("- fault: {mode: kill}\n- debug: {var: stamp}", strategy="stamping")

    run = project.run(guard="callback", mode=mode)

    assert failures(run) == ONE_FAILURE
    assert "stamped h3" in run.stdout


def test_a_strategy_that_patches_the_workers_keeps_its_patch(project):
    project.write("strategy_plugins/patching.py", """
        from ansible.executor.task_executor import TaskExecutor
        from ansible.plugins.strategy.linear import StrategyModule as Linear

        class StrategyModule(Linear):
            def run(self, iterator, play_context):
                original = TaskExecutor.run

                def run(executor):
                    executor._task.args["msg"] = "patched in " + iterator._play.name
                    return original(executor)

                TaskExecutor.run = run
                try:
                    return super().run(iterator, play_context)
                finally:
                    TaskExecutor.run = original
    """)  # fmt: skip
    project.playbook("""
    - {name: first, hosts: all, gather_facts: false, strategy: patching, tasks: [debug: , fault: {mode: kill}]}
    - {name: second, hosts: h1, gather_facts: false, tasks: [debug: {msg: as written}]}
    """)

    run = project.run(guard="callback")

    assert failures(run) == ONE_FAILURE
    assert run.stdout.count("patched in first") == 3
    assert "as written" in run.stdout


@pytest.mark.ansible(NEWEST)
@pytest.mark.parametrize("guard", ["run", "callback", "linear"])
def test_a_newer_ansible_is_forked_with_one_warning(project, guard):
    plugins.library(project, "sitecustomize", "from ansible import release; release.__version__ = '2.99.0'")
    project.playbook("""
    - {hosts: all, gather_facts: false, tasks: [fault: {mode: kill}]}
    - {hosts: all, gather_facts: false, tasks: [ping: ]}
    """)

    run = project.run(guard=guard)

    assert failures(run) == ONE_FAILURE
    assert len(re.findall(r"^forkguard: .*2\.99", run.stderr, re.M)) == 1
    assert {task["watched"] for task in project.recorded_tasks()} == {True}


@pytest.mark.ansible("2.17")
@pytest.mark.beside("moulti", "moulti==1.30.1")
@pytest.mark.slow
def test_moulti_finishes(project):
    project.hosts("h1", "h2")
    project.tasks("""
    - debug: {msg: "{{ item }} {{ 'x' * 2000 }}"}
      loop: "{{ range(60) | list }}"
    - debug: {msg: the end}
    """)
    playbook = "forkguard run -- ansible-playbook play.yml; echo $? > status"
    settings = {
        "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false",
        "MOULTI_ANSIBLE": "force",
        "MOULTI_INSTANCE": project.dir.name,
    }
    terminal = project.terminal("moulti", "run", "--", "sh", "-c", playbook, guard=None, env=settings)

    def finished():
        terminal.expect([pexpect.TIMEOUT], timeout=0.3)  # the screen has to be read
        return (project.dir / "status").exists()

    wait_for(finished, "the playbook to end", 90)
    assert project.wait_for_file("status") == "0\n"
    terminal.expect("RECAP")  # on Moulti's own screen
