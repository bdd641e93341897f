"""`forkguard run` and `forkguard demo`."""

import shutil
import signal

import pytest

from harness import BINARY

pytestmark = pytest.mark.once

UNGUARDED = "no Ansible run below it was guarded"


def test_the_command_keeps_the_pid_the_arguments_and_the_status(project):
    run = project.forkguard("run", "sh", "-c", 'echo $$ "$@"; exit 7', "sh", "--help", "a b")
    assert (run.rc, run.stdout) == (7, f"{run.pid} --help a b\n")


def test_a_signal_ends_the_command_itself(project):
    run = project.start("sh", "-c", "echo up; exec sleep 100")
    run.wait_for_output("up")
    run.process.terminate()
    assert run.wait().rc == -signal.SIGTERM


def test_commands_that_cannot_run(project):
    project.write("plain", "echo hello")
    project.write("bare", "echo hello", executable=True)
    for command, status, words in [
        (["no-such-program"], 127, '"no-such-program" is not on PATH'),
        (["./missing"], 127, "no such file"),
        (["./plain"], 126, "permission denied"),
        (["./bare"], 0, "hello"),
        ([], 2, "needs a command"),
    ]:
        run = project.forkguard("run", "--", *command)
        assert run.rc == status and words in run.output


def test_a_binary_without_its_package_says_so(project):
    run = project.run(shutil.copy(BINARY, project.dir), "run", "true", guard=None)
    assert run.rc == 2 and "is not installed beside" in run.stderr


def test_a_wrapper_is_guarded_or_told_that_it_was_not(project):
    project.tasks("- fault: {mode: kill, delay: 0}")

    def output_of(script):
        # Through a pipe, which ends only when the witness has had its say.
        return project.run("sh", "-c", 'forkguard run -- sh -c "$0" 2>&1 | cat', script, guard=None).stdout

    guarded = output_of("ansible-playbook play.yml")
    assert "worker-died" in guarded and UNGUARDED not in guarded
    assert UNGUARDED in output_of("env -u PYTHONPATH ansible-playbook play.yml")


@pytest.mark.parametrize("flag", ["-E", "-I"])
def test_a_script_that_ignores_the_environment_is_guarded(project, ansible, flag):
    """pipx installs every command in this way."""
    body = (ansible.bin / "ansible-playbook").read_text().split("\n", 1)[1]
    script = project.write("bin/ansible-playbook", f"#!{ansible.python} {flag}\n{body}", executable=True)
    project.write("yaml.py", "raise SystemExit('the working directory, or PYTHONPATH, is on sys.path')")
    project.tasks("- fault: {mode: kill, delay: 0}")
    run = project.run(script, "play.yml", mode="spawn", env={"PYTHONPATH": project.dir})
    assert run.rc == 2 and "worker-died" in run.stdout
    assert not any(task["watched"] for task in project.recorded_tasks())


def test_the_users_callbacks_and_paths_stay(project):
    project.write("lib/mine.py", "WORD = 'mine'")
    project.write("plugins/speaks.py", """
        import mine
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, "aggregate", "speaks", True

            def v2_playbook_on_stats(self, stats):
                print("callback of", mine.WORD)
    """)  # fmt: skip
    project.write("ansible.cfg", "[defaults]\ncallback_plugins = plugins\ncallbacks_enabled = speaks")
    project.tasks("""- debug: {msg: "path={{ lookup('env', 'PYTHONPATH') }};"}""")
    run = project.run(env={"PYTHONPATH": project.dir / "lib"})
    assert run.rc == 0 and "callback of mine" in run.stdout and f"path={project.dir}/lib;" in run.stdout
    assert project.records()


@pytest.mark.ci
def test_demo_shows_both_outcomes_whatever_the_users_settings(project):
    (project.dir / "tmp").mkdir()
    env = {"TMPDIR": project.dir / "tmp", "ANSIBLE_STRATEGY": "forkguard.core.linear", "FORKGUARD_MODE": "watch"}
    run = project.forkguard("demo", env=env, timeout=150)
    assert run.rc == 0
    assert run.stdout.split("== Summary ==\n")[1].splitlines()[:6] == [
        "A killed worker",
        "  stock:   aborted for every host, with no recap (status 1)",
        "  guarded: web2 failed; web1, web3 finished (status 2)",
        "A lock held at fork",
        "  stock:   hung until the demo ended it",
        "  guarded: web1, web2, web3 finished (status 0)",
    ]
    assert not list((project.dir / "tmp").glob("forkguard*"))


def test_demo_without_ansible(project):
    run = project.forkguard("demo", env={"PATH": "/nonexistent"})
    assert run.rc == 2 and "needs ansible-playbook on PATH" in run.stderr
