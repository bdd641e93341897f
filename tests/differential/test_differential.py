"""Generated playbooks and real collections, on stock and guarded Ansible."""

import os
from pathlib import Path

import pytest
from generator import generate

from harness import collections_package, plugins
from harness.comparison import compare

SEEDS = range(int(os.environ.get("FG_TEST_SEEDS", 2)))


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", SEEDS)
def test_generated_playbook(project, seed):
    """Odd seeds have stateful plugins and a persistent cache."""
    generate(f"{project.ansible.version} {seed}", project, with_plugins=seed % 2)
    _, tasks = compare(project, "--forks", 3, modes=["auto"] if seed < 2 else ["auto", "watch"])
    assert {task["watched"] for task in tasks} == ({False, True} if seed % 2 else {False})


@pytest.mark.slow
@pytest.mark.timeout(400)
@collections_package.beside
def test_real_collections(project):
    project.hosts("h1", "h2")
    project.playbook(Path(__file__).with_name("collections.yml").read_text())
    assert compare(project, "--diff")[0]["status"] == 0


def test_a_local_plugin_shadows_a_builtin_one(project):
    project.hosts("h1")
    plugins.action(project, "debug", 'return {"msg": "the local one"}')
    project.tasks("- ansible.builtin.debug:\n- debug:\n" * 3)
    compare(project)
