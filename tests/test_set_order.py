"""A set's order follows the hash seed, and must be the same in the controller and in every worker."""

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


def test_subtraction_is_otherwise_as_on_stock(project):
    project.hosts("h1")
    expressions = ["5 - 3", "n - 1.5", "n - 'text'", "n - missing", "d.keys() - 1", "(d.keys() - []) | type_debug"]
    expressions += ["(d.keys() - []) | list", "(d.keys() - []) | string", "(d.keys() - []) | to_json"]
    tasks = "".join(f'- {{debug: {{msg: "{{{{ {text} }}}}"}}, ignore_errors: true}}\n' for text in expressions)
    tasks += '- set_fact: {kept: "{{ d.keys() - [] }}"}\n  ignore_errors: true\n'
    tasks += '- debug: {msg: "{{ kept | default(0) | type_debug }} {{ kept | default(0) }}"}'
    project.tasks(tasks, vars={"n": 4, "d": {"x": 1}})
    project.as_on_stock()
    assert project.forked_for() == {}


def test_a_variable_that_holds_a_set(project):
    variables = f"words: !!set {{{', '.join(WORDS)}}}\nin_order: \"{{{{ words | join(',') }}}}\""
    run_in_a_task_and_then_in_the_controller(project, variables)
    assert "holds a set" in project.forked_for()["first"]


def test_another_hosts_set(project):
    project.hosts("h1", "h2")
    project.write("host_vars/h2.yml", f"words: !!set {{{', '.join(WORDS)}}}")
    project.write("order.yml", "in_order: \"{{ hostvars.h2.words | join(',') }}\"")
    project.playbook(SHOW_THEN_NAME)
    assert project.run("-e", "@order.yml", "--limit", "h1").rc == 0


@pytest.mark.parametrize("body", ["{word for word in value}", "shuffling.distinct(value)"])
def test_a_third_party_filter_that_the_controller_calls_later(project, body):
    plugins.library(project, "shuffling", "distinct = set")
    plugins.function(project, "distinct", f"return ','.join({body})", "import shuffling" * ("shuffling" in body))
    run_in_a_task_and_then_in_the_controller(project, f'in_order: "{{{{ {WORDS} | distinct }}}}"')
    assert project.forked_for()["first"] == "filter distinct"


def test_looking_through_an_unused_plugin_adds_no_warning(project):
    plugins.lookup(project, "unused", r"return ['\d']")
    project.tasks("- debug:")
    project.as_on_stock(env={"PYTHONWARNINGS": "always:invalid escape,always::SyntaxWarning"})
    assert project.forked_for() == {}


def test_a_lookup_hidden_in_a_file_after_the_task_has_had_an_effect(project):
    plugins.lookup(project, "distinct", f"return [','.join(set({WORDS}))]")
    project.hosts("h1")
    project.write("plain.j2", "nothing")
    project.write("order.j2", "{{ lookup('distinct') }}")
    project.playbook("""
    - hosts: all
      gather_facts: false
      tasks: [{template: {src: "{{ item }}.j2", dest: "{{ playbook_dir }}/{{ item }}"}, loop: [plain, order]}]
    - hosts: all
      name: "{{ lookup('distinct') }}"
      gather_facts: false
      tasks: [{assert: {that: "ansible_play_name == lookup('file', 'order')"}}]
    """)
    assert project.run().rc == 0
    assert "template" in project.forked_for()
