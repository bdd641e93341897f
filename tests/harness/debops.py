"""DebOps's common roles in check mode. A few tasks run all the same, so the machine is hidden behind overlays."""

import os
import re

import yaml

from harness import collections_package

PACKAGES = ["--no-compile", "debops==3.3.2", "netaddr", "passlib", "dnspython", "jmespath"]
_ISOLATE = """
set -e
mount -t tmpfs layers "$CASE_TMP/layers"
for folder in etc home opt root srv usr var; do
    mkdir "$CASE_TMP/layers/$folder" "$CASE_TMP/layers/$folder.work"
    mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$CASE_TMP/layers/$folder,workdir=$CASE_TMP/layers/$folder.work" /$folder
done
mount -t tmpfs run /run
mount -o bind,ro /proc/sys /proc/sys
"$@"
"""  # noqa: E501


def fill(project, hosts=("h1",), roles=None):
    """Write one play for each role, and return the command that runs them."""
    collections_package.lend_to(project)
    collections = project.ansible.site_packages / "debops/_data/ansible/collections"
    project.env["ANSIBLE_COLLECTIONS_PATH"] += f"{os.pathsep}{collections}"
    common = collections / "ansible_collections/debops/debops/playbooks/layer/common.yml"
    names = list(dict.fromkeys(re.findall(r"- role: (\w+)", common.read_text())))[:roles]
    project.hosts(*hosts)
    # Check mode leaves out what later tasks build on, so some fail, on stock too.
    play = {"hosts": "all", "collections": ["debops.debops"], "gather_facts": False, "ignore_errors": True}
    facts = {"hosts": "all", "tasks": [{"setup": {"gather_subset": ["min", "network", "virtual"]}, "no_log": True}]}
    plays = [{**facts, "gather_facts": False}, *({**play, "name": name, "roles": [name]} for name in names)]
    project.playbook(yaml.safe_dump(plays))
    (project.dir / "layers").mkdir()
    unshare = ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
    return [*unshare, "sh", "-c", _ISOLATE, "sh", "ansible-playbook", "--check", "play.yml"]
