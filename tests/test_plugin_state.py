"""A task that may need what third-party code keeps in the controller is forked. The others are still spawned."""

import contextlib
import os
import re

import pytest

from harness import plugins, wait_for

# State in a closure, which nothing could copy. The callback sets it for each host just before its task is queued.
JOURNAL = """
def _make():
    kept = []
    return kept.append, lambda: kept[-1]

note, last = _make()
"""


@pytest.fixture
def journal(project):
    plugins.library(project, "journal", JOURNAL)
    plugins.callback(project, "import journal", body="journal.note(host.name)")
    plugins.lookup(project, "noted", "return [journal.last()]", "import journal")
    plugins.function(project, "noted", "return journal.last()", "import journal")
    plugins.function(project, "noted", "return value == journal.last()", "import journal", kind="test")


def test_a_plugin_that_the_task_names_sees_the_state_of_its_own_moment(project, journal):
    project.tasks(
        """
        - {name: lookup, debug: {msg: "{{ lookup('noted') }}"}}
        - {name: with, debug: {var: item}, with_noted: []}
        - {name: variable, debug: {var: outer}}
        - {name: mapped, debug: {msg: "{{ [1] | map('noted') | list }}"}}
        - {name: test, assert: {that: inventory_hostname is noted}}
        - {name: late, raw: "true", failed_when: outer.inner != inventory_hostname}
        - {name: plain, debug: {msg: "{{ inventory_hostname | upper }} {{ lookup('env', 'HOME') }}"}}
        - {name: shell, raw: "echo a | cat"}
        """,
        vars={"outer": {"inner": "{{ inner }}"}, "inner": "{{ 1 | noted }}"},
    )
    project.as_on_stock()
    assert project.forked_for() == {
        **dict.fromkeys(["lookup", "with"], "lookup noted"),
        **dict.fromkeys(["variable", "mapped", "late"], "filter noted"),
        "test": "test noted",
    }


def test_a_plugin_hidden_in_a_file_or_another_hosts_variables(project, journal):
    project.hosts("h1", 'h2 seen="{{ 1 | noted }}"')
    project.write("plain.j2", "{{ inventory_hostname }}")
    project.write("hidden.j2", "{{ 1 | noted }}")
    project.write("effect.j2", "{{ lookup('pipe', 'echo once >>ledger') }}{{ 1 | noted }}")
    project.tasks("""
    - {name: plain, template: {src: plain.j2, dest: out/plain}}
    - {name: hidden, template: {src: hidden.j2, dest: out/hidden}}
    - {name: effect, template: {src: effect.j2, dest: out/effect}}
    - {name: loop, template: {src: "{{ item }}.j2", dest: "out/loop-{{ item }}"}, loop: [plain, hidden]}
    - {name: hostvars, debug: {var: hostvars.h2.seen}}
    - {name: after, raw: echo once >>ledger, failed_when: hostvars.h2.seen != 'h1'}
    - {name: show, raw: cat ledger out/*; rm ledger out/*; ls remote, register: shown}
    - debug: {var: shown.stdout_lines}
    """)
    (project.dir / "out").mkdir()

    run = project.as_on_stock("--limit", "h1")

    assert run.stdout.count("once") == 2 and "ansible-tmp" not in run.stdout
    assert set(project.forked_for()) == {"hidden", "effect", "loop", "hostvars", "after"}


def test_a_job_that_is_handed_back_sees_the_state_of_its_own_moment(project, journal):
    project.write("hidden.j2", "{{ 1 | noted }}")
    project.tasks("""- assert: {that: "lookup('template', 'hidden.j2') == inventory_hostname"}""")
    assert project.run().rc == 0
    assert project.forked_for() == {"assert": "filter noted"}


@pytest.mark.thorough
def test_a_stuck_template_keeps_no_other_host_waiting_and_has_no_second_effect(project, journal):
    project.hosts("h1", "h2")
    os.mkfifo(project.dir / "h1")
    project.write("h2", "")
    project.write("slow.j2", "{{ lookup('file', inventory_hostname) }}")
    project.tasks("""- raw: "echo {{ inventory_hostname }}{{ lookup('template', 'slow.j2') }} >>ledger\"""")
    project.write("ledger", "")
    run = project.start()

    assert project.wait_for_file("ledger") == "h2\n"

    def both_readers_are_done():
        with contextlib.suppress(OSError):
            os.close(os.open(project.dir / "h1", os.O_WRONLY | os.O_NONBLOCK))
        return run.rc is not None

    wait_for(both_readers_are_done, "the run's end")
    assert run.rc == 0 and (project.dir / "ledger").read_text() == "h2\nh1\n"


def test_the_other_hosts_fork_at_once_after_one_is_handed_back(project, journal):
    project.hosts("h[1:6]")
    top = "import journal; open('imports', 'a').write('.')"
    plugins.function(project, "counted", "return journal.last() != ''", top)
    project.write("hidden.j2", "{{ 1 | counted }}")
    project.tasks("""- debug: {msg: "{{ lookup('template', 'hidden.j2') }}"}""")

    assert project.run("--forks", 1).rc == 0

    # One spawned worker, and six forks.
    assert (project.dir / "imports").read_text() == "." * 7


def test_a_callback_that_only_observes_costs_no_task_its_worker(project):
    plugins.callback(project, "import time", body="self.started = time.time()")
    project.write("t.j2", "{{ hostvars.h1.inventory_hostname }}")
    project.tasks("""
    - {template: {src: t.j2, dest: "out-{{ inventory_hostname }}"}, loop: [1, 2]}
    - {ping: , delegate_to: h1}
    """)
    assert project.run().rc == 0
    assert project.forked_for() == {}


def test_a_file_of_filters_that_the_controller_has_loaded_is_not_run_again(project):
    top = "import functools, uuid; open('imports', 'a').write('.'); token = functools.lru_cache()(uuid.uuid4)"
    plugins.function(project, "token", "self.calls = getattr(self, 'calls', 0) + 1; return str(token())", top)
    project.tasks(
        """
        - {name: builtin, debug: {msg: "{{ inventory_hostname | to_json }}"}}
        - {name: own, assert: {that: "ansible_play_name == (1 | token)"}}
        """,
        name="{{ 1 | token }}",
    )
    assert project.run().rc == 0
    assert (project.dir / "imports").read_text() == "."
    assert project.forked_for() == {"own": "filter token"}


def test_code_that_the_controller_has_not_loaded_is_spawned_and_used_once(project):
    plugins.lookup(project, "fresh", "SEEN.append(1); return [len(SEEN)]", "import math, os.path; SEEN = []")
    project.tasks("""- debug: {msg: "{{ lookup('fresh') }}"}\n""" * 2)
    project.as_on_stock("--forks", 1)
    assert project.forked_for() == {}


CHANGES = {
    "a method": ("from ansible.plugins.filter import core; core.to_bool = lambda _: 'mine'", "site.py has patched"),
    "a constant": ("from ansible.parsing import splitter; splitter._HEXCHAR = 'x'", "splitter._HEXCHAR"),
    "a YAML tag": ("import yaml; yaml.SafeLoader.add_constructor('!x', yaml.SafeLoader.construct_yaml_str)", "yaml_"),
    "a Jinja filter": ("import jinja2.filters; jinja2.filters.FILTERS['shout'] = str.upper", "FILTERS"),
    "the time zone": ("import os, time; os.environ['TZ'] = 'JST-9'; time.tzset()", "time."),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_to_ansible_or_the_process_forks_every_task_in_silence(project, name):
    change, reason = CHANGES[name]
    plugins.callback(project, hook="v2_playbook_on_play_start(self, play)", body=change)
    project.tasks("""- debug: {msg: "{{ '%H' | strftime(0) }} {{ 'yes' | bool }}"}\n""" * 2)

    project.as_on_stock(guard="callback")
    assert reason in project.forked_for()["debug"]
    assert f"6 tasks forked: {project.forked_for()['debug']}" in project.forkguard("report").stdout

    forced = project.run(guard="callback", mode="spawn")
    assert forced.rc == 1 and "mode is spawn" in forced.stderr and "ok: [" not in forced.stdout


def test_a_variable_of_a_plugins_own_class(project):
    plugins.variables(project, "handle", "return {'handles': [Handle(open=True)]}", "class Handle(dict): pass")
    project.tasks("- debug: {msg: hello}")
    project.as_on_stock()
    assert "Handle" in project.forked_for()["debug"]


@pytest.mark.once
@pytest.mark.parametrize("where", ["state.jobs.JobPacker.pack", "state.jobs.unpack"])
def test_an_error_of_ours_forks_the_task(project, where):
    module, _, name = where.rpartition(".jobs.")
    breaker = f"""
        import sys

        class Finder:
            def find_spec(self, name, path=None, target=None):
                jobs = sys.modules.get("forkguard.{module}.jobs")
                if hasattr(jobs, "unpack"):
                    jobs.{name} = None

        sys.meta_path.insert(0, Finder())
    """
    plugins.library(project, "sitecustomize", breaker)
    project.tasks("- debug:")
    project.as_on_stock()
    assert project.forked_for() == {"debug": "forkguard could not prepare the task (TypeError)"}


def test_a_mode_for_one_host_or_task(project):
    project.hosts("h1", "h2 forkguard_mode=watch")
    plugins.action(project, "count", "return {'msg': len(SEEN)}", "SEEN = []")
    project.tasks("""
    - {name: plain, debug: }
    - {name: spawned, count: , vars: {forkguard_mode: spawn}}
    - {name: wrong, debug: , vars: {forkguard_mode: swiftly}, ignore_errors: true}
    """)
    run = project.run()
    assert run.rc == 0 and "forkguard_mode is 'swiftly'" in run.stdout
    assert [(task["name"], task["host"]) for task in project.recorded_tasks() if task["watched"]] == [("plain", "h2")]


@pytest.mark.once
def test_a_jinja_extension_keeps_nothing_from_task_to_task_in_spawn_mode(project):
    source = """
    import itertools, jinja2.ext

    numbers = itertools.count(1)

    class Counter(jinja2.ext.Extension):
        def __init__(self, environment):
            super().__init__(environment)
            environment.globals["next_number"] = lambda: next(numbers)
    """
    plugins.library(project, "counting", source)
    project.tasks("- debug: {msg: '{{ next_number() }}'}\n" * 2)
    run = project.run("--forks", 1, mode="spawn", env={"ANSIBLE_JINJA2_EXTENSIONS": "counting.Counter"})
    assert re.findall(r'"msg": "?(\d+)', run.stdout) == ["1"] * 6
    assert project.forked_for() == {}


@pytest.mark.ansible(since="2.19")
def test_a_deprecated_setting_is_reported_as_on_stock_and_forks_nothing(project):
    project.tasks("- ping:\n- debug:")
    project.as_on_stock(env={"ANSIBLE_JINJA2_EXTENSIONS": "jinja2.ext.do"})
    assert project.forked_for() == {}


def test_a_folder_named_mitogen_holds_third_party_code(project):
    plugins.lookup(project, "seen", "SEEN.append(1); return [len(SEEN)]", "SEEN = []", folder="mitogen/lookups")
    project.env["ANSIBLE_LOOKUP_PLUGINS"] = str(project.dir / "mitogen/lookups")
    project.tasks("""- debug: {msg: "{{ lookup('seen') }}"}\n""" * 2)
    project.as_on_stock("--forks", 1)


def test_a_plugins_own_fork_can_read_hostvars(project):
    project.write(
        "action_plugins/pool.py",
        """
        import os
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                children = []
                for host in ("h1", "h2", "h3"):
                    children.append(os.fork())
                    if not children[-1]:
                        os._exit(task_vars["hostvars"][host]["mine"] != host)
                return {"failed": any(os.waitpid(child, 0)[1] for child in children)}
        """,
    )
    project.tasks('- set_fact: {mine: "{{ inventory_hostname }}"}\n- pool:\n')
    assert project.run(mode="spawn").rc == 0
