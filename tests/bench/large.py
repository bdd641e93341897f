"""Playbooks in which one input is large. Each function fills a project."""

import json

from bench.playbooks import small_tasks
from harness import plugins

WALK = """
- set_fact: {peers: "{{ groups.all | map('extract', hostvars, 'inventory_hostname') | list | length }}"}
"""


def hostvars_walk(project):
    project.hosts("h[1:60]")
    settings = {f"setting_{n}": {"name": f"number {n}", "values": ["x" * 20] * 3} for n in range(450)}
    project.write("settings.json", json.dumps(settings))
    project.tasks("- include_vars: settings.json\n  run_once: true" + WALK * 2)


def shared_result(project):
    project.hosts("h[1:200]")
    project.tasks(f"- {{command: seq 40000, register: lines, run_once: true}}{WALK}  run_once: true")


def vars_plugin(project):
    project.hosts("h[1:1000]")
    body = """
        for entity in entities if isinstance(entities, list) else [entities]:
            RECORDS.setdefault(entity.name, {"seen": 0, "labels": ["a", "b"]})["seen"] += 1
        return {"managed": True}
    """
    plugins.variables(project, "records", body, "RECORDS = {}")
    project.tasks("- debug: {var: managed}")


def collecting_callback(project):
    project.hosts("h[1:50]")
    plugins.callback(project, "RESULTS = []", "v2_runner_on_ok(self, result)", "RESULTS.append(result._result)")
    project.tasks(small_tasks(12))


def extra_variables(project):
    project.hosts("h[1:20]")
    users = [{"name": f"user{n}", "uid": 1000 + n, "groups": ["staff", f"team{n % 20}"]} for n in range(50_000)]
    project.write("users.json", json.dumps({"users": users}))
    project.tasks(small_tasks(8) + "- debug: {msg: '{{ users[7].name }}'}")
    return "ansible-playbook", "play.yml", "-e", "@users.json"
