"""`enable`, `disable` and `check`, against each Ansible's own reading of the file."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BINARY
from harness.environments import SHIM

GUARD = "forkguard.core.guard"
MARKING_CALLBACK = """
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"
        CALLBACK_NAME = "mine"
        CALLBACK_NEEDS_WHITELIST = CALLBACK_NEEDS_ENABLED = True

        def v2_playbook_on_stats(self, stats):
            print("my callback ran")
"""


def callback_key(ansible):
    return "callbacks_enabled" if ansible.since("2.11") else "callback_whitelist"


def test_enable_guards_a_file_as_people_save_it_and_disable_restores_it(project, ansible):
    # Up to 2.14 the old key still counts, and adding the new one would hide it.
    key = "callbacks_enabled" if ansible.since("2.15") else "callback_whitelist"
    original = f"# caf\xe9\r\n[defaults]\r\nforks: 7 ; enough\r\n{key.upper()}:\r\n  mine ; ours".encode("latin-1")
    config = project.dir / "ansible.cfg"
    config.write_bytes(original)
    project.write("callback_plugins/mine.py", MARKING_CALLBACK)
    project.tasks("- fault: {mode: kill, delay: 0}")

    enabled = project.forkguard("enable")
    run = project.run(guard=None)
    checked = project.forkguard("check")

    assert (enabled.rc, enabled.stderr) == (0, "")
    assert f"+  mine, {GUARD} ; ours" in enabled.stdout
    assert (str(SHIM).encode() in config.read_bytes()) == (not ansible.since("2.10"))
    assert {host: counts["failed"] for host, counts in run.recap.items()} == {"h1": 0, "h2": 1, "h3": 0}
    assert "worker-died" in run.stdout and "my callback ran" in run.stdout
    assert checked.rc == 0 and re.search(r"Guarded +yes, in auto mode: .* spawned", checked.stdout)
    assert len(project.records()) == 1, "check must not become the last run"
    assert project.forkguard("disable").rc == 0
    assert config.read_bytes() == original


@pytest.mark.ansible("2.9")
def test_an_added_collections_path_keeps_the_defaults(project):
    assert project.forkguard("enable").rc == 0
    dump = project.run("ansible-config", "dump", "--only-changed", guard=None).stdout
    assert str([f"{project.dir}/home/.ansible/collections", "/usr/share/ansible/collections", str(SHIM)]) in dump
    assert "= ~/.ansible/collections:" in (project.dir / "ansible.cfg").read_text()


@pytest.mark.once
@pytest.mark.slow
def test_the_file_keeps_its_link_owner_and_mode_and_is_written_once(project):
    real = project.write("shared/team.cfg", "[defaults]\nforks = 7\n")
    real.chmod(0o640)
    os.chown(real, 12345, 12346)
    link = project.dir / "ansible.cfg"
    link.unlink()
    link.symlink_to("shared/team.cfg")

    dry = project.forkguard("enable", "--dry-run")
    assert f"{GUARD}\n" in dry.stdout and GUARD not in real.read_text()

    project.forkguard("enable")
    written = real.stat()
    again = project.forkguard("enable")

    assert link.is_symlink() and GUARD in real.read_text()
    assert (written.st_mode & 0o7777, written.st_uid, written.st_gid) == (0o640, 12345, 12346)
    assert "Already enabled" in again.stdout and real.stat().st_ino == written.st_ino
    assert os.listdir(real.parent) == ["team.cfg"]


@pytest.mark.ansible("2.9", "2.21")
def test_the_search_order_is_ansibles(project):
    for name in ("home/.ansible.cfg", "open/ansible.cfg", "named/ansible.cfg"):
        project.write(name, "")
    (project.dir / "open").chmod(0o777)
    for cwd, named in [(".", "missing.cfg"), (".", "$CASE_TMP/named"), ("open", None), ("open", ""), ("logs", None)]:
        where = {"cwd": project.dir / cwd, "env": {"ANSIBLE_CONFIG": named}}
        used = re.search(r"config file = (.*)", project.run("ansible", "--version", guard=None, **where).stdout)[1]
        assert project.forkguard("disable", **where).stdout == f"Not enabled in {used}.\n"


@pytest.mark.once
def test_no_new_file_hides_another(project):
    personal = project.write("home/.ansible.cfg", "[defaults]\nforks = 7\n")
    (project.dir / "ansible.cfg").unlink()

    refused = project.forkguard("enable", "--config", "ansible.cfg")
    assert refused.rc == 2 and f"would hide every setting in {personal}" in refused.stderr

    assert project.forkguard("enable").rc == 0
    assert GUARD in personal.read_text() and not (project.dir / "ansible.cfg").exists()


@pytest.mark.once
def test_a_created_file_is_removed_again(project):
    config = project.dir / "ci.cfg"
    enabled = project.forkguard("enable", "--config", config)
    assert "From here Ansible does not read" in enabled.stderr and GUARD in config.read_text()
    assert project.forkguard("disable", "--config", config).rc == 0
    assert not config.exists()


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("ansible.cfg", "[defaults]\nforks = 1\nforks = 2\n", 'line 3 repeats the key "forks"'),
        ("ansible.cfg", "[defaults]\rforks = 1\r", "bare CR"),
        ("ansible.conf", "[defaults]\n", "extension"),
        ("ansible.cfg", "[DEFAULT]\nforks = 50\n", "would also change Ansible's DEFAULT_FORKS"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_with_the_reason(project, name, text, reason):
    config = project.write(name, text)
    refused = project.forkguard("enable", "--config", config)
    assert refused.rc == 2 and f"{config} is untouched" in refused.stderr and reason in refused.stderr
    assert "Traceback" not in refused.stderr and config.read_bytes() == text.encode()


@pytest.mark.thorough
def test_ansibles_own_reason_is_passed_on(project):
    project.write("ansible.cfg", "[defaults]\nforks = 9 # no comment to Ansible\n")
    refused = project.forkguard("enable")
    assert refused.rc == 2 and "this Ansible rejects it" in refused.stderr
    # Ansible 2.18 names the option and leaves out its value.
    assert ("DEFAULT_FORKS" if project.ansible.version == "2.18" else "9 # no comment") in refused.stderr


@pytest.mark.once
def test_a_user_who_cannot_write_the_file_is_told_what_to_do(project):
    config = project.write("ansible.cfg", f"[defaults]\ncallbacks_enabled = {GUARD}\n")
    binary = shutil.copy(BINARY, project.dir)
    refused = subprocess.run([binary, "disable"], cwd=project.dir, user=12345, capture_output=True, text=True)
    assert refused.returncode == 2 and "Run this as its owner" in refused.stderr and GUARD in config.read_text()


@pytest.mark.ansible("2.9", "2.21")
@pytest.mark.slow
def test_an_overriding_variable_is_named_by_both(project, ansible):
    variable = f"ANSIBLE_{callback_key(ansible).upper()}"
    enabled = project.forkguard("enable", env={variable: "junit"})
    checked = project.forkguard("check", env={variable: ""})
    assert enabled.rc == 0 and f"warning: {variable} is set" in enabled.stderr
    assert checked.rc == 1 and re.search(rf"Problem +{variable} is set.*\n +Fix +Add {GUARD}", checked.stdout)


@pytest.mark.ansible("2.9", "2.21")
@pytest.mark.slow
def test_check_is_not_fooled_by_an_enclosing_run(project, ansible):
    checked = project.run(BINARY, "check", guard="run")
    assert checked.rc == 1 and re.search(r"Guarded +no", checked.stdout)
    assert f"reads `{callback_key(ansible)}`" in checked.stdout and "Run `forkguard enable`" in checked.stdout
    assert ("does not find the forkguard.core collection" in checked.stdout) == (not ansible.since("2.10"))


@pytest.mark.once
def test_check_proves_a_strategy_in_watch_mode_despite_prompts_and_tags(project):
    project.write(
        "ansible.cfg",
        """
        [defaults]
        strategy = forkguard.core.linear
        ask_pass = true
        ask_vault_pass = true
        [privilege_escalation]
        become = true
        become_ask_pass = true
        [tags]
        run = other
        [forkguard]
        mode = watch
        """,
    )
    checked = project.forkguard("check", env={"XDG_STATE_HOME": "/dev/null"})
    assert checked.rc == 0 and re.search(r"yes, in watch mode: .* forked", checked.stdout)
    assert "Runs will keep no record" in checked.stdout
    assert "still guards every play" in project.forkguard("disable").stderr


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("forks = 1\n", "Ansible rejects its configuration: .*no section headers"),
        (f"[defaults]\ncallbacks_enabled = {GUARD}\n[forkguard]\nmode = sideways\n", "did not succeed: .*sideways"),
    ],
)
def test_check_passes_on_ansibles_complaint(project, text, problem):
    project.write("ansible.cfg", text)
    checked = project.forkguard("check")
    assert checked.rc == 1 and re.search(problem, checked.stdout) and checked.stdout.count("Problem") == 1


@pytest.mark.once
def test_without_ansible_the_remedy_is_named(project):
    for command in ("enable", "check"):
        refused = project.forkguard(command, env={"PATH": project.dir})
        assert refused.rc == 2 and "ansible-playbook is not on PATH" in refused.stderr
