"""What forkguard remembers or skips for speed must not show."""

import pytest


@pytest.mark.parametrize("cache", ["memory", "jsonfile"])
def test_facts_follow_every_change_and_keep_none_made_to_a_copy(project, mode, cache):
    project.env.update(ANSIBLE_CACHE_PLUGIN=cache, ANSIBLE_CACHE_PLUGIN_CONNECTION=str(project.dir / "facts"))
    project.write(
        "library/inspect_disks.py",
        """
        #!/usr/bin/python
        # WANT_JSON
        print('{"ansible_facts": {"ansible_disks": {"sda": {"parts": [1]}}, "ansible_twin": 1}}')
        """,
    )
    # It changes the stored facts in place, which lasts or not according to the version and the cache.
    project.write(
        "callback_plugins/meddler.py",
        """
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            def v2_playbook_on_task_start(self, task, is_conditional):
                if task.name == "meddle":
                    task._variable_manager._fact_cache.get("h1")["ansible_disks"]["sda"]["parts"].append("meddled")
        """,
    )
    show = 'debug: {msg: "{{ ansible_disks.sda.parts }} {{ ansible_facts.disks.sda.parts }} {{ ansible_facts.twin }}"}'
    project.hosts("h1")
    project.tasks(f"""
    - inspect_disks:
    - {show}
    - name: "{{{{ ansible_disks.sda.parts.append(2) }}}} {{{{ ansible_facts.disks.sda.parts.append(3) }}}}"
      {show}
    - {show}
    - name: meddle
      {show}
    - {show}
    - set_fact: {{twin: 2, cacheable: true}}
    - {show}
    - {show}
    - meta: clear_facts
    """)

    guarded, stock = project.run(mode=mode), project.run(guard=None)

    assert stock.rc == 0
    assert guarded.stdout == stock.stdout


@pytest.mark.ansible(since="2.12")
def test_ansibles_own_objects_are_left_to_the_kernel_at_exit(project):
    report = "import atexit, gc; atexit.register(lambda: print('frozen:', gc.get_freeze_count() > 10000))"
    project.write("lib/sitecustomize.py", report)
    project.tasks("- debug:")
    assert "frozen: True" in project.run(guard="callback", env={"PYTHONPATH": project.dir / "lib"}).stdout


def test_a_callbacks_objects_are_freed_at_exit(project, mode):
    project.write(
        "callback_plugins/diary.py",
        """
        from ansible.plugins.callback import CallbackBase

        class Farewell:
            def __del__(self, open=open):
                with open("farewell", "w") as file:
                    file.write("freed")

        class CallbackModule(CallbackBase):
            def v2_playbook_on_stats(self, stats):
                self.itself, self.farewell = self, Farewell()
        """,
    )
    project.tasks("- debug:")

    assert project.run(mode=mode).rc == 0

    assert (project.dir / "farewell").read_text() == "freed"


@pytest.mark.ansible(since="2.15")
def test_vars_files_follow_their_file_and_keep_no_change_made_in_place(project, mode):
    show = 'debug: {msg: "{{ ports }}"}'
    project.tasks(
        f"""
        - {show}
        - name: "{{{{ ports.append(443) }}}}"
          {show}
        - {show}
        - copy: {{content: "ports: [81]", dest: "{{{{ playbook_dir }}}}/ports.yml"}}
          run_once: true
        - {show}
        - meddle:
        - {show}
        """,
        vars_files=["ports.yml"],
    )
    project.write(
        "action_plugins/meddle.py",
        """
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                again = self._task._variable_manager.get_vars(play=self._task._parent._play)
                again["ports"].append(22)
                return {"changed": task_vars["ports"] == again["ports"]}
        """,
    )

    def output(**options):
        project.write("ports.yml", "ports: [80]")
        run = project.run("--forks", "1", **options)
        assert run.rc == 0
        return run.stdout

    assert output(mode=mode) == output(guard=None)
