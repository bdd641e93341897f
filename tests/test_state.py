"""A spawned worker sees what a fork would have. Each playbook asserts it, and must pass on stock Ansible too."""

import json
import subprocess

import pytest


def passes(project, *arguments, **options):
    run = project.run(*arguments, mode="spawn", **options)
    assert run.rc == 0 and run.recap and project.forked_for() == {}
    stock = project.run(*arguments, guard=None, **options)
    assert stock.recap == run.recap
    return run


def test_facts_and_inventory_are_as_of_the_moment_of_queueing(project):
    project.hosts("slow", "quick")
    project.playbook("""
    - hosts: all
      gather_facts: false
      tasks:
        - set_fact: {stage: before, cacheable: true}
        - file: {path: "{{ playbook_dir }}/{{ item }}", state: absent}
          loop: [started, changed]
          changed_when: false
    - hosts: all
      gather_facts: false
      strategy: free
      tasks:
        - shell: touch started; until [ -e changed ]; do sleep 0.05; done
          when: inventory_hostname == 'slow'
          failed_when: >-
            hostvars.quick.stage != 'before' or hostvars.quick.ansible_facts.stage != 'before'
            or 'late' in hostvars.quick.group_names or 'late' in hostvars.quick.groups
        - when: inventory_hostname == 'quick'
          block:
            - wait_for: {path: "{{ playbook_dir }}/started"}
            - set_fact: {stage: after, cacheable: true}
            - group_by: {key: late}
            - command: touch changed
        - assert: {that: ["hostvars.quick.stage == 'after'", "'late' in hostvars.quick.group_names"]}
    """)
    passes(project)


def test_a_variable_changed_in_place_is_whole_for_the_next_task(project):
    project.write("group_vars/all.yml", "shared: {items: []}")
    project.write("roles/r/defaults/main.yml", "fallback: []")
    project.write(
        "roles/r/tasks/main.yml",
        """
        - debug:
            msg: >-
              {{ acc.append(1) }} {{ vars.acc.append(1) }} {{ vars.shared['items'].append(1) }}
              {{ vars.fallback.append(1) }} {{ groups.targets.append('x') }} {{ ansible_play_hosts.append('x') }}
              {{ hostvars.h1.shared['items'].append(1) }} {{ hostvars.h1.groups.targets.append('x') }}
        - assert:
            that:
              - acc + fallback + shared['items'] + hostvars.h1.shared['items'] == []
              - groups.targets | length == 3 and ansible_play_hosts | length == 3
              - hostvars.h1.groups.targets | length == 3
              - hostvars[inventory_hostname].ansible_connection == 'local'
        """
        * 2,
    )
    project.playbook("- {hosts: all, gather_facts: false, vars: {acc: []}, roles: [r]}")
    passes(project, "--forks", "1")
    assert len({task["pid"] for task in project.recorded_tasks()}) == 1


def test_calls_on_constants_are_made_for_each_host(project):
    project.hosts("h[1:6]")
    project.tasks("""
    - set_fact: {drawn: "{{ 1000000000 | random }}", there: "{{ 'marker' is exists }}"}
    - assert: {that: "groups.all | map('extract', hostvars, 'drawn') | unique | list | length > 4"}
    - file: {path: marker, state: "{{ item }}"}
      loop: [absent, touch, absent]
      run_once: true
      register: seen
      changed_when: "'marker' is exists"
    - assert: {that: "seen.results | map(attribute='changed') | list == [false, true, false]"}
    """)
    passes(project, "--forks", "1")


def test_vault_secrets_extra_variables_and_options(project):
    project.write("password", "open sesame")
    vault = ("ansible-vault", "encrypt_string", "--vault-password-file", "password", "hidden", "--name", "inline")
    project.write("host_vars/h2.yml", project.run(*vault, guard=None).stdout)
    project.write("files/secret", "from a file")
    project.run("ansible-vault", "encrypt", "--vault-password-file", "password", "files/secret", guard=None)
    project.tasks("""
    - assert:
        that:
          - hostvars.h2.inline == 'hidden' and hostvars.h3.given == 'yes'
          - lookup('file', 'secret') == 'from a file'
          - ansible_check_mode and ansible_verbosity == 1
    - copy: {src: secret, dest: "{{ playbook_dir }}/copy"}
    - debug: {msg: shown at one v, verbosity: 1}
    """)
    run = passes(project, "--vault-password-file", "password", "-e", "given=yes", "--check", "--diff", "-v")
    assert "shown at one v" in run.stdout and not (project.dir / "copy").exists()


def test_a_role_included_late_brings_its_plugins(project):
    lookup = """
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            return ["from the role"]
    """
    project.write("roles/late/lookup_plugins/env.py", lookup)
    project.write("collections/ansible_collections/near/by/plugins/lookup/word.py", lookup)
    project.write("roles/late/tasks/main.yml", """- assert: {that: "lookup('env', 'HOME') == 'from the role'"}""")
    project.tasks("""
    - assert: {that: "lookup('env', 'HOME') != 'from the role'"}
    - include_role: {name: late}
    - assert: {that: "lookup('near.by.word') == 'from the role'"}
    """)
    passes(project, "--forks", "1")


def test_a_large_variable_stays_current(project):
    project.tasks(
        """
        - set_fact: {big: "{{ [inventory_hostname ~ '!'] * 5000 }}"}
        - assert: {that: "big[-1] == inventory_hostname ~ '!'"}
        - assert: {that: "big | length == 5000 and hostvars.h1.big[0] == 'h1!'"}
        - set_fact: {big: "{{ big + ['more'] }}"}
        - assert: {that: "big[-1] == 'more' and hostvars.h1.big[-1] == 'more'"}
        """
    )
    passes(project)


@pytest.mark.once
def test_a_descriptor_from_the_users_shell(project):
    project.hosts("h1")
    project.tasks("""- assert: {that: "lookup('pipe', 'true') == '' and lookup('file', '/dev/fd/4') == 'passed in'"}""")
    project.write("input", "passed in")
    run = project.run("sh", "-c", "exec 4<input 5<input; exec ansible-playbook play.yml", mode="spawn")
    assert run.rc == 0


def test_a_play_that_starts_while_the_template_takes_descriptors_overwrites_none(project):
    script = """
        import os, selectors, socket, sys
        from forkguard.controller.link import Connection
        from forkguard.state import descriptors

        shared = descriptors.SharedDescriptors()
        asked = shared.identities()
        shared.connection_lock = number = os.open("play.yml", os.O_RDONLY)
        controller, template = socket.socketpair()
        Connection(controller, selectors.PollSelector(), None).part_with(*shared.message())
        os.dup2(os.open("inventory", os.O_RDONLY), number)
        taken = descriptors.receive(template, asked)
        sys.exit(number in taken or not os.path.samestat(os.fstat(number), os.stat("inventory")))
        """
    project.tasks("- debug:")
    assert project.run(project.ansible.python, project.write("race.py", script), guard=None).rc == 0


def test_the_process_as_a_callback_left_it(project):
    project.write(
        "callback_plugins/mover.py",
        """
        import os, sys
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_runner_on_start(self, host, task):
                os.environ["QUEUED_FOR"] = host.name
                os.umask(0o27)
                os.chdir("/usr")
                sys.path.append("/added/" + host.name)
                task.get_variable_manager()._extra_vars["injected"] = task.name
        """,
    )
    project.write(
        "action_plugins/look.py",
        """
        import fcntl, os, sys
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                fcntl.lockf(self._play_context.connection_lockfd, fcntl.LOCK_EX)
                with open("/proc/%d/cmdline" % os.getppid()) as parent:
                    named = "ansible-playbook" in parent.read()
                return {"seen": [os.environ["QUEUED_FOR"], os.umask(0), os.getcwd(), sys.path[-1], named]}
        """,
    )
    project.tasks("""
    - look:
      register: look
    - name: second
      assert:
        that:
          - look.seen == [inventory_hostname, 23, '/usr', '/added/' ~ inventory_hostname, true]
          - hostvars.h1.injected == 'second'
    """)
    passes(project, stdin=subprocess.DEVNULL)


def test_gathering_facts_leaves_the_configured_modules_as_they_were(project):
    project.write("ansible.cfg", "[defaults]\nforks = 1\n")
    project.write(
        "library/setup.py",
        """
        #!/bin/sh
        # WANT_JSON
        echo '{"ansible_facts": {"gathered_by": "setup"}}'
        """,
    )
    project.tasks(
        """
        - gather_facts:
        - assert: {that: "lookup('config', 'FACTS_MODULES') == ['smart']"}
        """
    )
    passes(project)


def test_gathered_facts_and_a_hosts_own_values_are_as_on_stock(project):
    project.hosts("h1", "h2")
    for host in ("h1", "h2"):
        values = {f"own_{n}": ["{{ inventory_hostname }}", "x" * 100, n] for n in range(100)}
        project.write(f"host_vars/{host}.yml", json.dumps({**values, "large": [host] * 9000}))
    report = """
    - debug:
        msg:
          - "{{ [ansible_system, ansible_facts.system, vars.ansible_env.HOME, ansible_env.TRAP, ansible_os_family] }}"
          - "{{ [own_7, own_8, large | length, large[0], hostvars.h2.own_9, vars.own_9.append(1), own_9 | length] }}"
          - "{{ query('varnames', '.+') | select('match', 'own_|ansible_(facts|os_family)|group') | list }}"
    """
    override = '\n    - set_fact: {ansible_os_family: Mine, own_8: "{{ own_8 + [1] }}"}'
    project.tasks(report * 3 + override + report * 2, gather_facts=True, gather_subset=["min"])
    project.env.update(TRAP="{{ 6 * 7 }}", ANSIBLE_FORKS="1")
    run = passes(project)
    assert run.stdout == project.runs[-1].stdout and "{{ 6 * 7 }}" in run.stdout


@pytest.mark.parametrize("folder_exists", [True, False])
def test_plugins_that_an_earlier_task_wrote_or_changed(project, folder_exists):
    project.hosts("h1")
    project.env.update({f"ANSIBLE_{kind}_PLUGINS": str(project.dir / "late" / kind) for kind in ("LOOKUP", "FILTER")})
    for version in ("first", "revised"):
        project.write(
            f"{version}/FILTER/late.py",
            f"""
            class FilterModule:
                def filters(self):
                    return {{"late": lambda value: "{version}"}}
            """,
        )
        project.write(
            f"{version}/LOOKUP/late.py",
            f"""
            from ansible.plugins.lookup import LookupBase

            class LookupModule(LookupBase):
                def run(self, terms, variables=None, **kwargs):
                    return ["{version}"]
            """,
        )
    builtin_only = """- debug: {msg: "{{ lookup('list', 1) | to_json }}"}"""
    project.tasks(f"""
    - raw: rm -rf late; {"mkdir -p late/FILTER late/LOOKUP" if folder_exists else "true"}
    {builtin_only}
    - raw: mkdir -p late; cp -r first/. late
    - debug: {{msg: "{{{{ lookup('late') }}}} {{{{ 1 | late }}}}"}}
    {builtin_only}
    - raw: cp -r revised/. late
    - debug: {{msg: "{{{{ lookup('late') }}}} {{{{ 1 | late }}}}"}}
    - raw: rm -r late
    """)
    project.env["ANSIBLE_FORKS"] = "1"
    run = passes(project)
    assert run.stdout == project.runs[-1].stdout and "first first" in run.stdout


def test_hostvars_show_the_files_that_the_controller_has_listed(project):
    project.hosts("h1", "h2")
    project.write("host_vars/other.yml", "{}")
    show = """- debug: {msg: "{{ hostvars.h1.late | default('none') }} {{ hostvars.h2.late | default('none') }}"}"""
    project.tasks(f"""
    - raw: "echo 'late: host' > host_vars/h1.yml"
    {show}
    - raw: "echo 'late: host' > host_vars/h2.yml"
    {show}
    - raw: "mkdir group_vars; echo 'late: group' > group_vars/all.yml"
    {show}
    - raw: rm -r host_vars/h?.yml group_vars
    """)
    run = passes(project, "--limit", "h1", "--forks", 1)
    assert run.stdout == project.runs[-1].stdout


def test_a_module_that_the_controller_found_while_loading_the_playbook(project):
    project.tasks("- ping:")
    passes(project)


@pytest.mark.ansible(until="2.18")
def test_a_change_in_place_shows_through_hostvars_in_the_same_task(project):
    project.hosts("h1 own=[1]", "h2 own=[1]")
    project.write("group_vars/all.yml", "shared: []")
    change = "".join(f"{{{{ vars.{name}.append(2) }}}}" for name in ("own", "shared", "fact"))
    read = "{{ hostvars.h1.own }} {{ hostvars.h2.own }} {{ hostvars.h2.shared }} {{ hostvars.h1.fact }}"
    project.tasks("- set_fact: {fact: [0]}\n" + f'- debug: {{msg: "{change} {read}"}}\n' * 2)
    assert "[1, 2] [1] [2] [0, 2]" in project.as_on_stock("--forks", 1).stdout
    assert project.forked_for() == {}
