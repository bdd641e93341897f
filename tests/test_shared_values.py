"""Large values are unpickled in the template, and are still as a fork would see them."""

import json

import pytest

from test_state import passes

# A third-party filter makes each worker single-use.
FILTERS = """
    import os

    def template_threads(_):
        with open("/proc/self/stat") as stat:
            return len(os.listdir("/proc/%s/task" % stat.read().split()[3]))

    class FilterModule:
        def filters(self):
            return {"same": lambda value: value, "template_threads": template_threads}
"""
USERS = [{"name": f"user{n}", "groups": ["staff"]} for n in range(300)]


@pytest.mark.parametrize("through", ["same", "list"], ids=["fresh", "reused"])
def test_large_values_stay_whole_and_current(project, through):
    project.write("filter_plugins/ours.py", FILTERS)
    project.write("group_vars/all.yml", json.dumps({"from_file": USERS}))
    project.hosts("h[1:6]", "[others]", "other[1:600]", from_inventory=json.dumps(USERS))
    meddle_and_check = """
        - debug:
            msg: >-
              {{ hostvars.h1.from_file[0].groups.append('x') }} {{ hostvars.h1.from_inventory.pop() | THROUGH }}
              {{ from_file.append(1) }} {{ from_inventory[0].groups.append('x') }}
        - assert:
            that:
              - from_file | THROUGH == from_inventory and hostvars.h1.from_file == hostvars.h1.from_inventory
              - from_file | length == 300 and hostvars.h1.from_file[0].groups == ['staff']
        """
    add_host = """
        - add_host: {name: late, groups: targets}
        - assert: {that: "hostvars.late.from_inventory | THROUGH == from_file and groups.all | length == 607"}
        """
    tasks = (meddle_and_check * 2 + add_host).replace("THROUGH", through)
    project.tasks(tasks, hosts="h*")
    passes(project, timeout=120)


@pytest.mark.once
def test_a_worker_that_has_used_many_large_values_is_replaced(project):
    project.hosts("h[10:29]")
    check = "- assert: {that: big == inventory_hostname * 333333, quiet: true}\n"
    project.tasks('- set_fact: {big: "{{ inventory_hostname * 333333 }}"}\n' + check * 3)
    assert project.run("--forks", "1", mode="spawn").rc == 0
    assert 3 <= len({task["pid"] for task in project.recorded_tasks()}) <= 6


@pytest.mark.once
@pytest.mark.ci
def test_a_huge_variable_is_left_to_forks_but_in_spawn_mode(project):
    project.hosts("h1", "h2")
    project.write("huge.json", json.dumps({"huge": {"rows": [list(range(100))] * 1100}}))
    project.tasks("- {name: sum, assert: {that: 'huge.rows[-1] | sum == 4950'}}")
    assert project.run("-e", "@huge.json").rc == 0
    assert project.forked_for() == {"sum": "variable huge, which is very large"}
    assert project.run("-e", "@huge.json", mode="spawn").rc == 0
    assert project.forked_for() == {}


def carry_library_object(project, when_unpickled):
    project.write(
        "site-packages/handles.py",
        f"""
        import os, threading

        class Handle:
            def __reduce__(self):
                return unpickle, ()

        def unpickle():
            {when_unpickled}
            return Handle()
        """,
    )
    project.env["PYTHONPATH"] = str(project.dir / "site-packages")
    project.write(
        "callback_plugins/giver.py",
        """
        import handles
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_playbook_on_play_start(self, play):
                play.get_variable_manager().extra_vars["handles"] = [handles.Handle()]
        """,
    )
    project.write("filter_plugins/ours.py", FILTERS)
    project.hosts("h[1:40]")
    project.tasks("- assert: {that: inventory_hostname | template_threads == 1, quiet: true}\n")


def test_most_fresh_workers_unpickle_nothing_that_hosts_share(project):
    carry_library_object(project, "with open('unpickled', 'a') as log: print(os.getpid(), file=log)")
    assert project.run(mode="spawn").rc == 0
    workers = {str(task["pid"]) for task in project.recorded_tasks()}
    assert len(workers) == 40
    assert 0 < len(workers & set((project.dir / "unpickled").read_text().split())) <= 20


@pytest.mark.once
@pytest.mark.ci
def test_a_value_whose_unpickling_starts_a_thread_is_kept_out_of_the_template(project):
    carry_library_object(project, "threading.Thread(target=threading.Event().wait, daemon=True).start()")
    # An early task may look at the template in the moment before it sheds the thread.
    project.tasks("""
        - debug: {msg: "{{ inventory_hostname | same }}"}
        - assert: {that: inventory_hostname | template_threads == 1, quiet: true}
        """)
    run = project.run(mode="spawn")
    assert run.rc == 0 and "forkguard" not in run.stderr
