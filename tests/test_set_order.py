"""A set's order follows the hash seed, and must be the same in the controller and in every worker."""

import sys

import pytest

from harness import plugins

WORDS = [f"word{n}" for n in range(40)]
VARIABLES = {"a": WORDS[:30], "b": WORDS[15:], "d": dict.fromkeys(WORDS, 1), "e": dict.fromkeys(WORDS[30:], 1)}
SHOW_THEN_NAME = """
- hosts: all
  gather_facts: false
  tasks: [{name: first, set_fact: {seen: "{{ in_order }}"}}]
- hosts: all
  name: "{{ in_order }}"
  gather_facts: false
  tasks: [{name: second, assert: {that: ansible_play_name == seen}}]
"""


def run_in_a_task_and_then_in_the_controller(project, variables):
    project.hosts("h1")
    project.write("order.yml", variables)
    project.playbook(SHOW_THEN_NAME)
    assert project.run("-e", "@order.yml").rc == 0


def test_sets_that_ansible_and_jinja_make(project):
    project.hosts("h1")
    sets = [f"a | {name}(b)" for name in ("difference", "intersect", "union", "symmetric_difference")]
    sets += ["a | unique", "'abcdefgh' | difference('c')", "d | difference(b)"]
    if project.ansible.until("2.18"):  # later, a template sees a dictionary's keys as a list
        sets += ["d.keys() - e.keys()", "d.keys() - b", "a - e.keys()", "(d.items() - e.items()) | map('first')"]
        sets += ["(d.keys() - b).union(e)", "d.keys() - (b | map('lower'))", "d.keys() - e.keys() - (d.keys() - a)"]
    joined = "{{ (%s) | join(',') }}" % " + ".join(f"(({expression}) | list)" for expression in sets)
    project.tasks("- assert: {that: ansible_play_name == joined}", name=joined, vars={**VARIABLES, "joined": joined})
    assert project.run().rc == 0
    assert project.forked_for() == {}


def test_a_variable_that_holds_a_set(project):
    variables = f"words: !!set {{{', '.join(WORDS)}}}\nin_order: \"{{{{ words | join(',') }}}}\""
    run_in_a_task_and_then_in_the_controller(project, variables)
    assert "holds a set" in project.forked_for()["first"]


SET = f"words: !!set {{{', '.join(WORDS)}}}"
LATE_READ = "- {raw: 'true', failed_when: hostvars.h2.words | list | first == 9, name: late}"
UNTIL_2_18 = pytest.mark.versions(until="2.18")  # later, these turn a set into a list
SOURCES = {
    "host_vars": ("host_vars/h2.yml", SET, ""),
    "inventory": ("inventory", f'h1\nh2 words="{set(range(9))}"\n[all:vars]\nansible_connection=local', ""),
    "add_host": ("unused", "", """- add_host: {name: h2, words: "{{ {'a': 1, 'b': 2}.keys() - [] }}"}\n"""),
    "stored": ("words.yml", SET, "- {include_vars: words.yml, delegate_to: h2, delegate_facts: true}\n"),
}


@pytest.mark.parametrize(
    "source", ["host_vars", "stored", *(pytest.param(name, marks=UNTIL_2_18) for name in ("inventory", "add_host"))]
)
def test_a_set_that_a_task_could_meet_after_an_effect(project, source):
    project.hosts("h1", "h2")
    path, text, storing = SOURCES[source]
    project.write(path, text)
    project.tasks(f"- {{debug: null, when: false}}\n{storing}{LATE_READ}")
    assert project.run().rc == 0
    assert "holds a set" in project.forked_for()["late"]


@pytest.mark.parametrize("body", ["{word for word in value}", "(word for word, _ in {(word, None) for word in value})"])
def test_a_third_party_filter_that_the_controller_calls_later(project, body):
    plugins.function(project, "distinct", f"return ','.join({body})")
    run_in_a_task_and_then_in_the_controller(project, f'in_order: "{{{{ {WORDS} | distinct }}}}"')
    assert "first" not in project.forked_for()


def test_a_collections_lookup_hidden_in_a_file_after_the_task_has_had_an_effect(project):
    folder = "collections/ansible_collections/my/own/plugins/lookup"
    plugins.lookup(project, "distinct", f"return [','.join(set({WORDS}))]", folder=folder)
    project.hosts("h1")
    project.write("plain.j2", "nothing")
    project.write("order.j2", "{{ lookup('my.own.distinct') }}")
    project.playbook("""
    - hosts: all
      gather_facts: false
      tasks: [{template: {src: "{{ item }}.j2", dest: "{{ playbook_dir }}/{{ item }}"}, loop: [plain, order]}]
    - hosts: all
      name: "{{ lookup('my.own.distinct') }}"
      gather_facts: false
      tasks: [{assert: {that: "ansible_play_name == lookup('file', 'order')"}}]
    """)
    assert project.run().rc == 0
    assert "template" not in project.forked_for()


def write_play_that_compares_orders(project, before=""):
    project.hosts("h1")
    tasks = before + "- assert: {that: ansible_play_name == joined}"
    joined = "{{ a | difference(b) | join(',') }}"
    project.tasks(tasks, name=joined, vars={**VARIABLES, "joined": joined})


def test_the_order_outlasts_a_restart_of_the_template(project):
    plugins.library(project, "present", "")
    write_play_that_compares_orders(project, "- command: touch {{ playbook_dir }}/lib/installed.py\n")
    assert project.run().rc == 0
    assert project.forked_for() == {}


def test_a_seed_that_the_user_has_set(project):
    write_play_that_compares_orders(project)
    assert project.run(env={"PYTHONHASHSEED": "0"}).rc == 0
    assert project.forked_for() == {}


# Runs a command under a seccomp filter whose answer to ptrace is the first argument.
WITHOUT_PTRACE = """
import ctypes, os, platform, struct, sys
ptrace = {"x86_64": 101, "aarch64": 117}[platform.machine()]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, ptrace), (0x06, 0, 0, int(sys.argv[1])), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


@pytest.mark.parametrize("answer", [0x50001, 0x80000000], ids=["refused", "fatal"])
def test_where_tracing_is_forbidden_auto_forks_and_spawn_spawns(project, answer):
    confined = (sys.executable, "-c", WITHOUT_PTRACE, answer, "forkguard", "run", "--", "ansible-playbook", "play.yml")
    plugins.library(project, "present", "")
    write_play_that_compares_orders(project, "- {debug: null, name: first}\n")
    assert project.run(*confined, guard=None).rc == 0
    assert ["hash seed" in reason for reason in project.forked_for().values()] == [True, True]

    project.tasks("- command: touch {{ playbook_dir }}/lib/installed.py\n- debug:")
    assert project.run(*confined, guard=None, mode="spawn").rc == 0
    assert project.forked_for() == {}
    assert not any("restart" in line for record in project.records() for line in record)
