"""A verdict behaves as an ordinary failure, and an exception is never masked."""

import re

import pytest

from harness import is_alive, processes, wait_for


def test_rescue_and_register_see_the_verdict(project, mode):
    project.tasks("""
    - block:
        - fault: {mode: segv}
          register: outcome
          failed_when: false
      rescue:
        - assert:
            that:
              - outcome is failed and outcome.msg.startswith('worker-died')
              - ansible_failed_result.forkguard.kind == 'worker-died'
              - outcome.forkguard.signal == 'SIGSEGV' and outcome.forkguard.pid > 0
              - "'fault.py' in outcome.forkguard.stack"
    """)
    run = project.run(mode=mode)
    assert run.rc == 0 and run.recap["h2"]["rescued"] == 1


@pytest.mark.parametrize(("lingers", "ending"), [(0.2, "was killed by SIGKILL"), (600, "dropped its connection")])
def test_a_worker_that_outlives_its_socket_is_described(project, mode, lingers, ending):
    project.hosts("h1")
    project.write(
        "lookup_plugins/close.py",
        """
        import os, signal, time
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                os.closerange(3, 1024)
                time.sleep(terms[0])
                os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    project.tasks(f"- debug: {{msg: \"{{{{ lookup('close', {lingers}) }}}}\"}}")
    run = project.run(mode=mode)
    assert run.rc == 2 and re.search(rf"worker-died: the worker \(pid \d+\) {ending}", run.stdout)


def test_keywords_are_resolved_without_running_a_lookup(project):
    project.hosts("h2", "other")
    project.write(
        "lookup_plugins/quit.py",
        """
        import os, sys
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                with open("quitter", "w") as file:
                    file.write(str(os.getpid()))
                sys.exit(terms[0])
        """,
    )
    with_lookups = """
        - debug: {msg: "{{ lookup('quit', 'hid' ~ 'den') }}"}
          ignore_errors: "{{ lookup('pipe', 'echo >> ran; echo true') }}"
          no_log: "{{ lookup('quit', 'hid' ~ 'den') }}"
        """
    # Whether the worker gets as far as the `pipe` depends on the version. Stock Ansible may hang afterwards.
    ran = project.write("ran", "")
    project.tasks(with_lookups, hosts="h2")
    stock = project.start(guard=None)
    quitter = int(project.wait_for_file("quitter"))
    wait_for(lambda: not is_alive(quitter), "the end of stock Ansible's worker")
    processes.kill(project.processes())
    stock.wait()
    on_stock = ran.read_text()
    ran.write_text("")

    project.tasks(
        """
        - name: ignored
          debug: {msg: "{{ lookup('quit', 'shown') }}"}
          ignore_errors: "{{ wanted }}"
          no_log: "{{ not wanted }}"
          delegate_to: "{{ target }}"
        - block:
            - debug: {msg: "{{ lookup('quit', 'hid' ~ 'den') }}"}
              ignore_errors: "{{ not wanted }}"
              no_log: "{{ wanted }}"
          rescue: [debug: {msg: first rescue}]"""
        + with_lookups,
        hosts="h2",
        vars={"wanted": True, "target": "other"},
    )
    run = project.run()
    assert run.rc == 2
    assert {key: run.recap["h2"][key] for key in ("ignored", "rescued")} == {"ignored": 1, "rescued": 1}
    assert "SystemExit: shown" in run.stdout and "h2 -> other" in run.stdout
    assert "hidden" not in run.output.replace("has been hidden", "")
    assert ran.read_text() == on_stock


def test_an_exceptions_text_is_not_a_template(project):
    project.hosts("h1")
    project.write(
        "action_plugins/quit.py",
        """
        import sys
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                sys.exit("{{ 6 * 7 }}")
        """,
    )
    project.tasks("- quit:\n  register: outcome\n  ignore_errors: true\n- debug: {msg: 'said {{ outcome.msg }}'}")
    run = project.run()
    assert run.rc == 0 and run.stdout.count("{{ 6 * 7 }}") >= 2 and "Exit: 42" not in run.stdout


def test_any_errors_fatal(project):
    project.tasks("- fault: {mode: kill}\n- debug: {msg: went on}", any_errors_fatal=True)
    run = project.run()
    assert run.rc == 2 and "went on" not in run.stdout


def test_a_result_that_cannot_be_loaded(project, mode):
    project.write(
        "action_plugins/trap.py",
        """
        from ansible.plugins.action import ActionBase

        class Trap:
            def __reduce__(self):
                return int, ("no number",)

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                return {"value": Trap()} if task_vars["inventory_hostname"] == "h2" else {}
        """,
    )
    project.tasks("- trap:\n- debug:")
    run = project.run(mode=mode)
    assert run.recap["h2"]["failed"] == 1 and run.recap["h1"]["ok"] == 2
    assert "result-lost" in run.stdout and "ValueError" in run.stdout


@pytest.mark.parametrize("no_log", [False, True])
def test_an_escaped_exception_shows_its_type_and_text(project, no_log):
    project.hosts("h1")
    project.write(
        "action_plugins/broken.py",
        """
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                raise KeyError("in" + " action")
        """,
    )
    project.write(
        "lookup_plugins/broken.py",
        """
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                raise IndexError("in" + " lookup")
        """,
    )
    project.write(
        "library/crash.py",
        """
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        AnsibleModule({})
        raise OverflowError("in" + " module")
        """,
    )
    tasks = "- broken:\n- debug: {msg: \"{{ lookup('broken') }}\"}\n- crash:\n- command: /bin/false"
    project.tasks(tasks, ignore_errors=True, no_log=no_log)
    run = project.run()
    assert run.recap["h1"]["ignored"] == 4
    if no_log:
        ours = [line for line in run.stderr.splitlines() if line.startswith("forkguard")]
        assert not [line for line in ours if " in " in line or "'in " in line]
    else:
        for kind, text in (("KeyError", "in action"), ("IndexError", "in lookup"), ("OverflowError", "in module")):
            assert any(kind in line and text in line for line in run.output.splitlines()), kind
        assert run.stderr.count("forkguard: exception") <= 3
        assert re.findall("^fatal.*", run.stdout, re.M)[0] in project.run(guard=None).stdout
