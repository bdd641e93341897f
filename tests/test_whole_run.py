"""Before the first play and after the controller's death. tests/cases/hangs has the plain cases."""

import os
import re
import signal

import pytest

from harness import wait_for
from harness.environments import SHIM

QUICK = {"FORKGUARD_NOTICE_AFTER": 1}
SILENT_SCRIPT = """
    #!/bin/sh
    until [ -e "$CASE_TMP/go" ]; do sleep 0.1; done
    echo '{"all": ["h1"], "_meta": {"hostvars": {}}}'
"""
# Tells what the controller has been given by the time that it reads its inventory.
CENSUS = """
    import os, subprocess, threading
    from ansible.executor.process.worker import WorkerProcess
    from ansible.plugins.inventory import BaseInventoryPlugin

    class InventoryModule(BaseInventoryPlugin):
        NAME = "census"

        def parse(self, inventory, loader, path, cache=True):
            children = subprocess.check_output(["ps", "-o", "args=", "--ppid", str(os.getpid())]).decode()
            patched = hasattr(WorkerProcess.start, "__wrapped__")
            print("sidecar=%s threads=%d patched=%s" % (" sidecar " in children, threading.active_count(), patched))
            os.nice(int(os.environ.get("NICE", 0)))
            inventory.add_host("h1")
"""


def finish_after_notice(project, run):
    run.wait_for_output(r"forkguard: waiting: controller: .*cloud\.sh")
    project.write("go", "")
    assert run.wait().rc == 0 and run.recap["h1"]["ok"] == 1


@pytest.mark.parametrize("guard", ["run", "callback", pytest.param("linear", marks=pytest.mark.slow)])
def test_a_silent_inventory_script_is_named_and_the_run_goes_on(project, guard):
    project.write("cloud.sh", SILENT_SCRIPT, executable=True)
    project.tasks("- debug:")
    finish_after_notice(project, project.start("-i", "cloud.sh", guard=guard, env=QUICK))
    assert [list(line) for line in project.records()[0]].count(["run"]) == 1
    assert not project.recorded_tasks()[0]["watched"]


@pytest.mark.slow
def test_an_ansible_in_another_python_is_watched_through_the_inventory_plugin(project, ansible):
    # Without `site`, Python reads no .pth file, and finds only what PYTHONPATH names.
    for command in ansible.bin.glob("ansible*"):
        project.write(f"bin/{command.name}", f'#!/bin/sh\nexec {ansible.python} -S {command} "$@"', executable=True)
    project.env.update(PATH=f"{project.dir}/bin:{project.env['PATH']}", PYTHONPATH=ansible.site_packages)
    project.write("cloud.sh", SILENT_SCRIPT, executable=True)
    project.tasks("- debug:")
    config = project.dir / "ansible.cfg"

    assert project.forkguard("enable").rc == 0
    finish_after_notice(project, project.start("-i", "cloud.sh", guard=None, env=QUICK))

    enabled = config.read_text()
    config.write_text(enabled.replace(", forkguard.core.early", ""))
    assert "Nothing is watched while the inventory is read" in project.forkguard("check").stdout
    config.write_text(enabled.replace(str(SHIM), "/uninstalled"))
    assert project.run(guard=None).recap["h3"]["ok"] == 1
    config.write_text(enabled)
    assert project.forkguard("disable").rc == 0 and config.read_text() == ""


@pytest.mark.once
def test_an_unanswered_vault_question_gets_a_notice(project):
    project.tasks("- debug:")
    terminal = project.terminal("--ask-vault-pass", env=QUICK)
    terminal.expect(r"forkguard: prompt: controller: .*vault")
    terminal.sendline("secret")
    terminal.expect(r"h3 +: ok=1")
    assert terminal.wait() == 0


@pytest.mark.once
@pytest.mark.ci
def test_only_a_command_that_plays_gets_a_sidecar_and_nothing_else_comes_early(project):
    project.write("inventory_plugins/census.py", CENSUS)
    project.env.update(ANSIBLE_INVENTORY_PLUGINS="inventory_plugins", ANSIBLE_INVENTORY_ENABLED="census")
    project.tasks("- debug:")
    assert "sidecar=True threads=1 patched=False" in project.run().stdout
    for command, guard in [
        (["--syntax"], "run"),
        (["--list-hosts"], "callback"),
        (["ansible-inventory", "--graph"], "run"),
        (["ansible", "all", "-m", "debug"], "callback"),  # which loads no callbacks
        ([], None),
    ]:
        assert "sidecar=False" in project.run(*command, guard=guard).stdout


@pytest.mark.once
def test_workers_inherit_what_an_inventory_plugin_did_to_the_controller(project):
    project.write("inventory_plugins/census.py", CENSUS)
    project.env.update(ANSIBLE_INVENTORY_PLUGINS="inventory_plugins", ANSIBLE_INVENTORY_ENABLED="census", NICE=3)
    project.tasks("""- debug: {msg: "nice={{ lookup('pipe', 'nice') }}"}""")
    assert f"nice={min(os.nice(0) + 3, 19)}" in project.run().stdout


def test_a_background_job_keeps_its_early_sidecar(project):
    """A shell starts it with Ctrl-C ignored, and from 2.19 Ansible sets a handler before the first play."""
    project.hosts("h1")
    project.tasks("- shell: touch started; until [ -e go ]; do sleep 0.05; done")
    run = project.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    wait_for((project.dir / "started").exists, "the task")
    assert "--early" in run.sidecar().cmdline()
    project.write("go", "")
    assert run.wait().rc == 0


def test_a_run_that_fails_before_its_play_ends_as_on_stock(project):
    stock, guarded = (project.run("ansible-playbook", "missing.yml", guard=guard) for guard in (None, "run"))
    assert (guarded.rc, guarded.stdout, guarded.stderr) == (stock.rc, stock.stdout, stock.stderr)
    assert not project.processes() and not project.records()
    assert not list((project.dir / "home/.ansible/tmp").iterdir())


@pytest.mark.once
def test_a_killed_controller_gets_a_last_line(project, mode):
    project.hosts("h1", "h2")
    project.tasks("- name: Migrate\n  raw: sleep 600")
    run = project.start(mode=mode)
    wait_for(lambda: project.forkguard("top", "--json", run.pid).stdout.count('"pid"') == 2, "both tasks")
    os.kill(run.pid, signal.SIGKILL)
    line = r'forkguard: controller-died: .* was killed.* while running "Migrate" on h1, h2\.'
    wait_for(lambda: re.search(line, run.stderr), lambda: repr(run))
    assert run.wait().rc == -signal.SIGKILL
