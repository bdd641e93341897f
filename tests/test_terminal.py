"""Prompts and keys on a real pseudo-terminal."""

import termios

import pexpect
import pytest

from harness import wait_for


@pytest.fixture(autouse=True)
def guarded(project):
    """Each of these tests passes on stock Ansible too."""
    yield
    assert project.recorded_tasks(), "no run was guarded"


def finish(terminal):
    screen = terminal.read()
    terminal.close()
    return terminal.exitstatus, screen


def wait_for_raw_mode(terminal):
    """`pause` prints its prompt first, and then discards whatever was typed before it is ready."""
    wait_for(lambda: not termios.tcgetattr(terminal.child_fd)[3] & termios.ICANON, "raw mode")


def type_until(terminal, keys, pattern):
    wait_for_raw_mode(terminal)

    def answered():
        terminal.send(keys)
        return terminal.expect([pattern, pexpect.TIMEOUT], timeout=3) == 0

    wait_for(answered, pattern)


def test_prompts_before_the_play(project, mode):
    project.hosts("h1")
    project.tasks("- debug: {msg: 'got {{ word | upper }}'}", vars_prompt=[{"name": "word", "prompt": "Which word"}])
    terminal = project.terminal("--ask-become-pass", mode=mode)
    for prompt, answer in (("BECOME password", "unused"), ("Which word", "plum")):
        terminal.expect(prompt)
        terminal.sendline(answer)

    status, screen = finish(terminal)

    assert status == 0
    assert "got PLUM" in screen


def test_pause_reads_each_answer_and_restores_the_terminal(project, mode):
    project.tasks("""
    - pause: {prompt: First word}
      register: first
    - pause: {prompt: Second word, echo: false}
      register: second
    - shell: echo {{ first.user_input }}-{{ second.user_input }} > answers; until [ -e seen ]; do sleep 0.1; done
      run_once: true
    """)
    terminal = project.terminal(mode=mode)
    settings = termios.tcgetattr(terminal.child_fd)
    terminal.expect("First word")
    type_until(terminal, "plum\r", "Second word")
    type_until(terminal, "pear\r", r"TASK \[shell")

    assert "pear" not in terminal.before
    assert project.wait_for_file("answers") == "plum-pear\n"
    assert termios.tcgetattr(terminal.child_fd) == settings
    project.write("seen", "")
    assert finish(terminal)[0] == 0


@pytest.mark.parametrize("key", ["c", "a"])
def test_ctrl_c_in_a_pause_continues_or_aborts(project, mode, key):
    project.hosts("h1")
    project.tasks("""
    - pause: {minutes: 10}
    - debug: {msg: carried on}
    """)
    terminal = project.terminal(mode=mode)
    terminal.expect("Pausing for")
    type_until(terminal, "\x03", "Press 'C'")
    type_until(terminal, key, "carried on" if key == "c" else "user requested abort")

    assert (finish(terminal)[0] == 0) == (key == "c")


@pytest.mark.parametrize("failure", ["assert: {that: fixed}", "fault: {mode: kill, armed: '{{ not fixed }}'}"])
def test_debugger_redoes_a_task_with_changed_variables(project, mode, failure):
    project.hosts("h2")
    project.tasks(f"- {failure}", debugger="on_failed", vars={"fixed": False})
    terminal = project.terminal(mode=mode)
    for command in ("task_vars['fixed'] = True", "update_task", "redo"):
        terminal.expect(r"\(debug\)> ")
        terminal.sendline(command)

    status, screen = finish(terminal)

    assert status == 0
    assert "ok: [h2]" in screen


def test_ctrl_c_ends_the_run_as_on_stock(project, mode):
    project.hosts("h1", "h2")
    project.tasks("- shell: echo >> started; exec sleep 600")

    def interrupt(**options):
        started = project.write("started", "")
        terminal = project.terminal(**options)
        wait_for(lambda: started.stat().st_size == 2, "both commands")
        terminal.sendintr()
        status, screen = finish(terminal)
        return status, terminal.signalstatus, "User interrupted" in screen, "worker-died" in screen

    guarded = interrupt(mode=mode)
    wait_for(lambda: not project.processes(), "the run's processes to end", 10)
    project.may_outlive("")  # what stock Ansible leaves is not our concern
    assert guarded == interrupt(guard=None)


def test_ssh_can_ask_about_a_host_key_just_where_stock_lets_it(project, sshd, mode):
    sshd.hosts("h1")
    project.tasks("- raw: 'true'")

    def connect(**options):
        project.write("ssh/known_hosts", "")
        terminal = project.terminal(env={"ANSIBLE_SSH_ARGS": "-o ControlMaster=no"}, **options)
        asked = terminal.expect(["continue connecting", "PLAY RECAP"]) == 0
        if asked:
            terminal.sendline("yes")
        return asked, finish(terminal)[0]

    assert connect(mode=mode) == connect(guard=None)
