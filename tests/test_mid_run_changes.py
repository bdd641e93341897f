"""A task that changes plugins, libraries or variable files on the controller has the effect that it has on stock."""

import shutil

import pytest

from harness import plugins


def test_a_late_roles_lookup_that_shadows_a_builtin_has_its_own_options(project):
    options = '''
    DOCUMENTATION = """
    name: env
    options: {colour: {default: green, description: Any.}}
    """
    '''
    body = "self.set_options(direct=kwargs); return [self.get_option('colour')]"
    plugins.lookup(project, "env", body, options, folder="roles/late/lookup_plugins")
    show = """- debug: {msg: "{{ lookup('env', 'LC_ALL') }}"}"""
    project.write("roles/late/tasks/main.yml", show)
    project.tasks(f"{show}\n- include_role: {{name: late}}")
    assert "green" in project.as_on_stock("--forks", 1).stdout


@pytest.mark.ansible(since="2.10")
@pytest.mark.parametrize("named", ["near.by.probe", "'{{ \"near.by.probe\" }}'"])
def test_a_collection_upgraded_in_mid_run(project, named):
    project.hosts("h1")
    for version in ("old", "new"):
        for name in ("old", "new"):
            module = f'#!/bin/sh\n# WANT_JSON\necho \'{{"by": "{name}"}}\''
            project.write(f"{version}/plugins/modules/{name}.py", module)
        routing = f"plugin_routing: {{modules: {{probe: {{redirect: near.by.{version}}}}}}}"
        project.write(f"{version}/meta/runtime.yml", routing)
    collection = project.dir / "collections/ansible_collections/near/by"
    ask = f"- {{action: {named}, register: answer}}\n- debug: {{var: answer.by}}\n"
    project.tasks(f"{ask}- raw: rm -r {collection}; cp -r new {collection}\n{ask}")

    def install_old():
        shutil.rmtree(collection, ignore_errors=True)
        shutil.copytree(project.dir / "old", collection)

    project.as_on_stock(before=install_old)


def test_group_vars_that_are_also_in_vars_files(project):
    project.hosts("h1", "h2")
    show = "- debug: {var: hostvars.h2.port}\n"
    project.tasks(f"{show}- raw: \"echo 'port: 81' >group_vars/all.yml\"\n{show}", vars_files=["group_vars/all.yml"])
    project.as_on_stock("--limit", "h1", before=lambda: project.write("group_vars/all.yml", "port: 80"))
    assert project.forked_for() == {}


@pytest.mark.once
def test_a_library_replaced_in_mid_run_forks_the_rest(project):
    project.hosts("h1")
    plugins.library(project, "tool", "")
    project.tasks("- raw: mv lib/tool-1.dist-info lib/tool-2.dist-info\n- debug:")
    (project.dir / "lib/tool-1.dist-info").mkdir()
    assert project.run().rc == 0
    assert project.forked_for() == {"debug": f"{project.dir}/lib/tool-1.dist-info was replaced or removed in mid-run"}
