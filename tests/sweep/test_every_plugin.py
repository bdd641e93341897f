"""Loads every controller-side plugin of the `ansible` package in a guarded controller, and runs tasks after them."""

import json
import re

import pytest

from harness import collections_package, plugins

KINDS = ("action", "cache", "callback", "filter", "inventory", "lookup", "test", "vars")
SHARDS = 6
LOAD = """
    kind, _, collection = task.name.partition(" ")
    loader = getattr(plugin_loader, kind + "_loader")
    for name in json.load(open("names.json"))[kind]:
        try:
            if kind in ("filter", "test"):
                importlib.import_module("ansible_collections.%s.plugins.%s.%s" % (collection, kind, name))
            else:
                loader.get_with_context("%s.%s" % (collection, name), class_only=True)
        except Exception as error:  # a library that it needs is missing, or it has been removed
            print("cannot load", kind, name, type(error).__name__)
"""
IMPORTS = "import importlib, json; from ansible.plugins import loader as plugin_loader"


def remarks(run):
    return set(re.findall(r"^(?:\[[A-Z ]*(?:WARNING|ERROR)\]|forkguard:|cannot load|.*Warning:).*", run.output, re.M))


@pytest.mark.slow
@pytest.mark.timeout(1800)
@collections_package.beside
@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_plugin_breaks_a_run_or_adds_a_warning(project, shard):
    project.hosts("h1")
    plugins.callback(project, IMPORTS, "v2_playbook_on_task_start(self, task, is_conditional)", LOAD)
    loaded, unloadable, forks = 0, 0, {}
    for folder in sorted(project.ansible.site_packages.glob("ansible_collections/*/*/plugins"))[shard::SHARDS]:
        collection = ".".join(folder.parts[-3:-1])
        names = {kind: sorted(file.stem for file in folder.glob(f"{kind}/[!_]*.py")) for kind in KINDS}
        kinds = [kind for kind in KINDS if names[kind]]
        if not kinds:
            continue
        project.write("names.json", json.dumps(names))
        tasks = (f"- {{name: {kind} {collection}, debug: {{var: groups.all | sort}}}}\n" for kind in kinds)
        project.tasks("".join(tasks))

        run = project.run(guard="callback", timeout=300)

        assert run.rc == 0 and run.recap["h1"]["ok"] == len(kinds), collection
        assert not remarks(run) or remarks(run) <= remarks(project.run(guard=None, timeout=300)), collection
        loaded += sum(map(len, names.values()))
        unloadable += run.stdout.count("cannot load")
        forks.update(project.forked_for())
    assert loaded > unloadable
    print(f"{loaded} plugins, of which {unloadable} cannot be loaded on stock either; forked after: {forks}")
