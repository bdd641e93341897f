"""Ansible's other programs are guarded as ansible-playbook is."""

import subprocess

import pytest


def test_ad_hoc(project, mode):
    run = project.run("ansible", "all", "-m", "fault", "-a", "mode=kill", mode=mode)

    assert run.rc == 2
    assert "h1 | SUCCESS" in run.stdout and "h3 | SUCCESS" in run.stdout
    assert "h2 | FAILED" in run.stdout and "SIGKILL" in run.stdout


def test_ad_hoc_with_the_callback_line(project):
    callbacks = {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "true"}
    run = project.run("ansible", "all", "-m", "fault", "-a", "mode=kill", guard="callback", env=callbacks)

    assert run.rc == 2
    assert "h2 | FAILED" in run.stdout and "worker-died" in run.stdout


def test_console_goes_on_after_a_dead_worker(project, mode):
    project.write("library/fault.py", "")  # the console offers only what has a module
    console = project.terminal("ansible-console", "-M", "library", "all", mode=mode)
    console.expect(r"\]\$? ?#? ")
    console.sendline("fault mode=kill")
    console.expect("worker-died")
    console.sendline("debug msg={{6*7}}-{{inventory_hostname}}")
    console.expect("42-h2")
    console.sendline("exit")
    console.read()
    assert console.wait() == 0


@pytest.mark.parametrize("guard", ["run", "callback"])
@pytest.mark.slow
def test_pull(project, guard):
    project.hosts("localhost")
    project.write(
        "origin/local.yml",
        """
        - hosts: localhost
          gather_facts: false
          tasks:
            - block:
                - fault: {mode: kill, victim: localhost}
              rescue:
                - debug: {msg: "rescued from {{ ansible_failed_result.forkguard.kind }}"}
        """,
    )
    for arguments in ("init", "add .", "-c user.name=t -c user.email=t@localhost commit -m t"):
        subprocess.run(["git", *arguments.split()], cwd=project.dir / "origin", check=True, capture_output=True)

    places = ["-U", project.dir / "origin", "-d", project.dir / "checkout", "-i", project.dir / "inventory"]
    run = project.run("ansible-pull", *places, guard=guard)

    assert run.rc == 0
    assert "rescued from worker-died" in run.stdout
