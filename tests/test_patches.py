"""docs/patches.md and `patching.APPLIED` name all that the shim has changed in a live process."""

import json
import re

from harness import ROOT, plugins
from harness.environments import NEWEST

# Looks through every module, and every class that a module defines, for values that came from the shim.
SURVEY = """
import json, re, sys, types
from forkguard import patching

def is_ours(value):
    value = value.__func__ if isinstance(value, (staticmethod, classmethod, types.MethodType)) else value
    if isinstance(value, types.FunctionType):
        return value.__globals__.get("__name__", "").startswith("forkguard.")
    return str((value if isinstance(value, type) else type(value)).__module__).startswith("forkguard.")

def title(owner, name):
    # Ansible puts a hash in the name of a filter's module.
    return "%s.%s" % (re.sub(r"^-?[0-9]+_|_-?[0-9]+$", "", owner.__name__.rpartition(".")[2]), name)

def survey(place):
    modules = [module for name, module in list(sys.modules.items()) if "forkguard" not in name and module]
    modules = [module for module in modules if type(module) is types.ModuleType and vars(module) is not globals()]
    classes = [value for module in modules for value in list(vars(module).values()) if issubclass(type(value), type)]
    owners = modules + [cls for cls in classes if not is_ours(cls)]
    live = {title(owner, name) for owner in owners for name, value in list(vars(owner).items()) if is_ours(value)}
    table = {title(patch.owner, patch.attribute): patch.purpose for patch in patching.APPLIED}
    with open(place + ".json", "w") as file:
        json.dump({"live": sorted(live), "table": table}, file)
"""
# Ansible itself stores these objects of ours there.
HANDED_TO_ANSIBLE = {"worker.worker_queue", "worker.current_worker", "process._current_process"}


def documented():
    """Each patch's purpose, and whether the newest Ansible gets it."""
    found = {}
    for section in (ROOT / "docs/patches.md").read_text().split("\n## ")[1:]:
        for names, versions in re.findall(r"^\| (`.*?) \|.*\| (.*?) \|$", section, re.M):
            purpose = section.split()[0].lower()
            is_current = versions == "all" or versions.startswith("from")
            found.update(dict.fromkeys(re.findall(r"`([\w.]+)`", names), (purpose, is_current)))
    return found


def test_every_patch_is_in_the_table_and_in_the_docs(project):
    project.hosts("h1")
    plugins.lookup(project, "survey", "survey(terms[0]); return ['']", SURVEY)
    project.tasks(
        """
        - {debug: {msg: "{{ lookup('survey', 'spawned') }}"}, vars: {forkguard_mode: spawn}}
        - debug: {msg: "{{ lookup('survey', 'forked') }}"}
        """
    )
    with open(project.dir / "play.yml", "a") as playbook:
        playbook.write("""\n- {hosts: all, gather_facts: false, name: "{{ lookup('survey', 'controller') }}"}\n""")
    assert project.run(guard="callback").rc == 0

    applied = {}
    for place in ("controller", "spawned", "forked"):
        seen = json.loads((project.dir / f"{place}.json").read_text())
        assert set(seen["live"]) - HANDED_TO_ANSIBLE <= seen["table"].keys(), place
        applied.update(seen["table"])
    listed = documented()
    assert applied == {name: listed.get(name, [None])[0] for name in applied}
    if project.ansible.version == NEWEST:
        assert applied.keys() == {name for name, (_, is_current) in listed.items() if is_current}
