"""Where spawned workers come from, what they hold, and when they are reused."""

from pathlib import Path

import pytest

HOLD = "- shell: echo yes > started-{{ inventory_hostname }}; until [ -e go ]; do sleep 0.05; done\n"


def held(project, **options):
    run = project.start(**options)
    for host in ("h1", "h2", "h3"):
        project.wait_for_file(f"started-{host}")
    return run


def finish(project, run):
    project.write("go", "")
    assert run.wait(60).rc == 0
    for name in ("go", "started-h1", "started-h2", "started-h3"):
        (project.dir / name).unlink()


def descriptors(pid):
    return {entry.name: str(entry.readlink()) for entry in Path(f"/proc/{pid}/fd").iterdir()}


def test_workers_descend_from_the_sidecar_and_hold_none_of_the_controllers_descriptors(project):
    project.write(
        "callback_plugins/opener.py",
        """
        import os, socket
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_playbook_on_start(self, playbook):
                self.opened = os.pipe(), socket.socketpair(), open("journal", "w")
        """,
    )
    project.tasks(HOLD)
    stock = held(project, guard=None)
    stock_threads = stock.controller().num_threads()
    finish(project, stock)

    run = held(project, guard="callback")
    controller, sidecar = run.controller(), run.sidecar()
    assert controller.children() == [sidecar]
    (template,) = sidecar.children()
    assert template.num_threads() == 1
    assert controller.num_threads() <= stock_threads + 1
    own = descriptors(controller.pid)
    private = {target for target in own.values() if "(deleted)" not in target} - {
        own["0"],
        own["1"],
        own["2"],
        "/dev/null",
    }
    assert any(target.endswith("journal") for target in private)
    busy = [worker for worker in template.children() if worker.children()]
    assert len(busy) == 3
    for worker in (template, *busy):
        assert not private & set(descriptors(worker.pid).values())
    finish(project, run)


def pids(project):
    return [task["pid"] for task in project.recorded_tasks()]


def test_a_worker_serves_many_tasks_until_one_runs_third_party_code(project):
    project.hosts("h1")
    project.write(
        "filter_plugins/count.py",
        """
        CALLS = []

        class FilterModule:
            def filters(self):
                return {"calls": lambda value: CALLS.append(1) or len(CALLS)}
        """,
    )
    project.tasks("""
    - debug: {msg: "{{ inventory_hostname | upper | regex_replace('H', 'x') }}"}
    - ping:
    - assert: {that: inventory_hostname | calls == 1}
    - assert: {that: inventory_hostname | calls == 1}
    """)
    assert project.run().rc == 0
    first, second, third, fourth = pids(project)
    assert first == second == third != fourth


@pytest.mark.ansible(until="2.20")
def test_fresh_workers_neither_probe_ssh_nor_import_paramiko(project):
    project.hosts("h1")
    project.write("lib/paramiko.py", "open('imports', 'a').write('.')")
    project.write("bin/ssh", "#!/bin/sh\nprintf . >> probes\n").chmod(0o755)
    project.write("filter_plugins/same.py", "class FilterModule:\n    def filters(self): return {'same': str}")
    project.tasks("- debug: {msg: '{{ inventory_hostname | same }}'}\n" * 20)
    imports, probes = project.write("imports", ""), project.write("probes", "")

    run = project.run(env={"PYTHONPATH": project.dir / "lib", "PATH": f"{project.dir}/bin:{project.env['PATH']}"})

    assert run.rc == 0 and 0 < len(imports.read_text()) < 10 and len(probes.read_text()) <= 1


@pytest.mark.ansible(since="2.19")
def test_a_worker_with_a_background_job_in_its_group_is_replaced(project):
    project.hosts("h1")
    project.may_outlive("sleep 300")
    project.tasks("- shell: nohup sleep 300 >/dev/null 2>&1 &\n- debug:\n")
    assert project.run().rc == 0
    assert len(set(pids(project))) == 2


@pytest.mark.ansible(since="2.21")
def test_session_isolation_follows_each_task(project):
    project.hosts("h1")
    check = """
    - shell: test $(ps -o sid= -p $$) %s $(ps -o pgid= -p $$)
      vars: {ansible_worker_session_isolation: %s}
    """
    project.tasks(check % ("=", "true") + check % ("!=", "false") + check % ("=", "true"))
    assert project.run().rc == 0


@pytest.mark.once
def test_slow_tasks_reach_all_their_forks(project):
    project.hosts("h[1:12]")
    project.tasks("- raw: touch in-{{ inventory_hostname }}; until [ $(ls in-* | wc -l) = 12 ]; do sleep 0.1; done")
    assert project.run("--forks", "12").rc == 0


@pytest.mark.parametrize("strategy", ["linear", "free", "host_pinned"])
def test_a_strategy_guards_its_own_play_only(project, strategy):
    project.playbook(f"""
    - {{hosts: h1, gather_facts: false, tasks: [{{name: before, debug: {{}}}}]}}
    - {{hosts: all, gather_facts: false, strategy: forkguard.core.{strategy}, tasks: [fault: {{mode: kill}}]}}
    - {{hosts: h1, gather_facts: false, tasks: [{{name: after, debug: {{}}}}]}}
    """)
    run = project.run(guard="linear", env={"ANSIBLE_STRATEGY": None})
    assert run.rc == 2 and run.recap["h2"]["failed"] == 1 and run.recap["h1"]["ok"] == 3
    assert [task["name"] for task in project.recorded_tasks()] == ["fault"] * 3


@pytest.mark.once
@pytest.mark.slow
def test_a_worker_is_replaced_after_a_thousand_tasks(project):
    project.hosts("h[1:101]")
    project.tasks("- debug:\n" * 10)
    assert project.run("--forks", 1, mode="spawn", timeout=150).rc == 0
    pids = [task["pid"] for task in project.recorded_tasks()]
    assert len(pids) == 1010 and max(map(pids.count, set(pids))) <= 1000
