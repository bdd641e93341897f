"""A new user's first minutes where there is no plain virtualenv, and the command line's manners."""

import os
import re
import subprocess

import pytest

from harness import BINARY
from harness.environments import CACHE, interpreter, requirement, virtualenv
from harness.wheel import wheel

pytestmark = [pytest.mark.slow, pytest.mark.once, pytest.mark.timeout(600)]
DEBIAN_PYTHON = "/usr/bin/python3"


def pipx(project, python, *arguments):
    """Run pipx for the project's own HOME, with pip's settings and cache."""
    prefix = CACHE / "pipx"
    virtualenv(prefix, "3.12", ["pipx==1.22.0"])
    home = project.dir / "home"
    places = {"PIPX_HOME": home / "pipx", "PIPX_BIN_DIR": home / "bin", "PIPX_MAN_DIR": home / "man"}
    env = {**os.environ, **places, "PIPX_DEFAULT_PYTHON": python}
    subprocess.run([prefix / "bin/pipx", *arguments], cwd=project.dir, env=env, check=True)


def first_minutes(project, python):
    """Check, enable, check and lose a worker, with only what the user installed on PATH. Returns the edited file."""
    env = {"PATH": f"{project.dir}/home/bin:{os.defpath}"}
    project.hosts("h1", "h2", "h3", ansible_python_interpreter=python)
    project.tasks("- ping:\n- fault: {mode: kill, delay: 0}")

    statuses = [project.run("forkguard", step, guard=None, env=env).rc for step in ("check", "enable", "check")]
    run = project.run(guard=None, env=env)
    edited = (project.dir / "ansible.cfg").read_text()
    project.run("forkguard", "disable", guard=None, env=env)
    hooked = project.run("forkguard", "run", "--", "ansible-playbook", "play.yml", guard=None, env=env)

    assert statuses == [1, 0, 0]
    for guarded in (run, hooked):
        assert "worker-died" in guarded.stdout
        assert {host: counts["failed"] for host, counts in guarded.recap.items()} == {"h1": 0, "h2": 1, "h3": 0}
    assert [line["task"]["watched"] for line in project.records()[0] if "task" in line] == [False] * 3 + [True] * 3
    assert (project.dir / "ansible.cfg").read_text() == ""
    return edited


def test_pipx_inject(project):
    python = interpreter("3.12")
    pipx(project, python, "install", "--pip-args=--no-compile", requirement("2.21"))
    pipx(project, python, "inject", "--include-apps", "ansible-core", wheel())
    assert "collections_path" not in first_minutes(project, python)


def test_beside_debians_own_ansible(project):
    assert os.path.exists("/usr/bin/ansible-playbook"), "install Debian's ansible-core package"
    pipx(project, DEBIAN_PYTHON, "install", wheel())
    edited = first_minutes(project, DEBIAN_PYTHON)
    assert re.search(
        r"^collections_path = ~/.ansible/collections:/usr/share/ansible/collections:.*/pipx/", edited, re.M
    )


@pytest.mark.ansible("2.12")
def test_beside_an_ansible_on_an_older_python(project, ansible):
    """As on RHEL 9. Ansible's Python then imports the h2 that forkguard's own has installed."""
    prefix = CACHE / "ansible/2.12-alone"
    virtualenv(prefix, "3.8", [requirement("2.12")])
    pipx(project, interpreter("3.12"), "install", wheel())
    for command in prefix.glob("bin/ansible*"):
        (project.dir / "home/bin" / command.name).symlink_to(command)
    first_minutes(project, prefix / "bin/python")


def test_every_command_has_help_with_an_example(project):
    commands = ["run", "enable", "disable", "check", "demo", "diagnose", "top", "fail", "report"]
    overview = project.forkguard("--help").stdout
    for command in commands:
        assert re.search(rf"^  {command} ", overview, re.M)
        assert re.search(rf"Examples:\n.*forkguard {command}", project.forkguard(command, "--help").stdout)
    assert re.fullmatch(r"forkguard version \d+\.\d+\.\d+\n", project.forkguard("--version").stdout)
    mistaken = project.forkguard("top", "--jsno")
    assert mistaken.rc == 2 and "see `forkguard top --help`" in mistaken.stderr


def test_completion(project):
    for shell in ("bash", "zsh", "fish"):
        assert "__complete" in project.forkguard("completion", shell).stdout
    assert project.run("bash", "-c", f"source <({BINARY} completion bash) && complete -p forkguard", guard=None).rc == 0
    assert project.forkguard("__complete", "enable", "--d").stdout.startswith("--dry-run\t")
