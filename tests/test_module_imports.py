"""A file's imports are parsed once for a run. Each module's archive must still hold what stock Ansible puts in it."""

import pytest

# Lists the archive that it runs from.
LISTING = """
#!/usr/bin/python
import hashlib, zipfile
from ansible.module_utils import basic, helper

module = basic.AnsibleModule({})
with zipfile.ZipFile(basic.__file__.partition("/ansible/module_utils/")[0]) as archive:
    names = [name for name in archive.namelist() if name != "sitecustomize.py"]  # which holds a temporary path
    files = {name: hashlib.sha256(archive.read(name)).hexdigest() for name in names}
module.exit_json(files=files)
"""
HELPER = """
import os
from ansible.module_utils import at_the_top

class Outer:
    def method(self):
        for _ in ():
            pass
        else:
            with open(os.devnull):
                import ansible.module_utils.deep_inside

try:
    pass
except ImportError:
    from ansible.module_utils.in_a_handler import name
finally:
    from ansible.module_utils import at_the_end
"""
PARTS = ("at_the_top", "deep_inside", "in_a_handler", "at_the_end", "added_later")
LIST_TWICE = """
- {{{0}: {{}}, register: listed}}
- debug: {{var: listed.files}}
- {{{1}: {{}}, register: listed}}
- debug: {{var: listed.files}}
"""


def run_both(project, helper, tasks):
    project.hosts("h1")
    for name in ("first", "second", "third", "fourth"):
        project.write(f"library/{name}.py", LISTING)
    for name in PARTS:
        project.write(f"module_utils/{name}.py", "name = 1")
    project.tasks(tasks)
    runs = []
    for guard in (None, "callback"):
        project.write("module_utils/helper.py", helper)
        runs.append(project.run(guard=guard))
    stock, guarded = runs
    assert (guarded.rc, guarded.stdout) == (stock.rc, stock.stdout)
    assert not any(task["watched"] for task in project.recorded_tasks())
    return stock, guarded


@pytest.mark.each
def test_every_import_is_found_again_and_a_changed_file_is_read_afresh(project):
    change = """- lineinfile:
        path: "{{ playbook_dir }}/module_utils/helper.py"
        line: from ansible.module_utils import added_later"""
    tasks = LIST_TWICE.format("first", "second") + change + LIST_TWICE.format("third", "fourth")
    stock, _ = run_both(project, HELPER, tasks)
    assert [stock.stdout.count(f"/{name}.py") for name in PARTS] == [4, 4, 4, 4, 2]


@pytest.mark.ansible(since="2.11")
def test_a_missing_import_fails_each_module_only_at_the_top_of_a_file(project):
    optional = "def unused():\n    import ansible.module_utils.absent.part\n"
    assert run_both(project, optional, LIST_TWICE.format("first", "second"))[0].rc == 0

    tasks = "- {first: {}, ignore_errors: true}\n- {second: {}, ignore_errors: true}"
    stock, _ = run_both(project, "import ansible.module_utils.absent.part", tasks)
    assert stock.recap["h1"]["ignored"] == 2


@pytest.mark.ansible(since="2.20")  # whose Python shows it by default
def test_a_warning_from_parsing_comes_with_each_module(project):
    stock, guarded = run_both(project, r"PATTERN = '\d'", LIST_TWICE.format("first", "second"))
    counts = [(run.stdout + run.stderr).count("invalid escape sequence") for run in (stock, guarded)]
    assert counts[0] == counts[1] >= 2


@pytest.mark.ansible(since="2.10")
def test_the_trees_are_kept_for_the_run_alone(project):
    project.hosts("h1")
    project.env["ANSIBLE_LOCAL_TEMP"] = str(project.dir / "local")
    project.tasks("- ping:\n- shell: test -n \"$(ls {{ playbook_dir }}/local/*/forkguard_imports)\"")
    assert project.run(guard="callback").rc == 0
    assert not list((project.dir / "local").iterdir())
