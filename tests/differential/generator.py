"""Seeded random playbooks whose outcome for each host does not depend on timing."""

import random

import yaml

from harness import plugins

HOSTS = ["h1", "h2", "h3", "h4"]
NAMES = ["alpha", "beta", "gamma"]
EXPRESSIONS = [
    "inventory_hostname",
    "group_names",
    "groups.all | sort",
    "groups.made | default([]) | sort",
    "shared.list + [tier]",
    "shared | combine({'by': inventory_hostname})",
    "shared.list.append(tier) or shared.list",
    "ansible_facts.keys() | sort",
    "ansible_check_mode",
    "ansible_play_batch | length > 0",
    "role_name | default('no role')",
    "role_default | default('no default')",
    "from_file | default('not included')",
    "last.changed | default('nothing registered')",
    "lookup('env', 'CASE_TMP')",
    "lookup('file', 'note.txt')",
    "lookup('template', 'greeting.j2')",
    "lookup('vars', 'tier')",
    "query('inventory_hostnames', 'odd')",
    "unsafe_text",
    "'naïve ☃' | upper",
    *[f"{name} | default('unset')" for name in NAMES],
]
# What these give depends on the controller's state at the start of the task, and on nothing that another task did.
PLUGIN_EXPRESSIONS = [
    "tier | tallied",
    "lookup('tally')",
    "[1, 2] | map('tallied') | list",
    "lookup('template', 'tally.j2')",
    "by_plugin",
    "hostvars.h2.by_plugin",
    "memo",
]
LEDGER = """
import functools

def _counter():
    counts = []
    return lambda: counts.append(1) or len(counts)

count = _counter()

@functools.lru_cache(maxsize=None)
def first_count():
    return count()
"""
CONDITIONS = ["tier > 1", "inventory_hostname == 'h2'", "'odd' in group_names", "alpha is defined", "last is defined"]


class Generator:
    def __init__(self, seed, project, with_plugins):
        self.with_plugins = with_plugins
        self.random = random.Random(seed)
        self.project = project
        self.count = 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def chance(self, odds):
        return self.random.random() < odds

    def expression(self):
        expressions = PLUGIN_EXPRESSIONS if self.with_plugins and self.chance(0.4) else EXPRESSIONS
        return f"{{{{ {self.random.choice(expressions)} }}}}"

    def save(self, path, data):
        self.project.write(path, yaml.safe_dump(data, sort_keys=False, allow_unicode=True))

    def action(self):
        pick = self.random.choice
        other = f"hostvars['{pick(HOSTS)}']"
        return pick([
            {"debug": {"msg": self.expression()}},
            {"debug": {"msg": [self.expression(), self.expression()]}},
            {"debug": {"msg": f"{{{{ {other}.{pick(NAMES)} | default({other}.tier) }}}}"}},
            {"debug": {"var": pick(NAMES)}},
            {"tally": {}} if self.with_plugins else {"debug": {}},
            {"set_fact": {pick(NAMES): self.expression()}},
            {"set_fact": {pick(NAMES): self.expression(), "cacheable": True}},
            {"set_stats": {"data": {"count": "{{ tier }}"}, "per_host": True}},
            {"assert": {"that": pick(CONDITIONS)}, "ignore_errors": "{{ tier != 4 }}"},
            {"debug": {"msg": "{{ nowhere_defined }}"}, "ignore_errors": True},
            {"include_vars": "extra.yml"},
            {"shell": "echo $WORD", "environment": {"WORD": "{{ tier }}"}},
            {"ping": {"data": "{{ inventory_hostname }}"}, "delegate_to": pick(HOSTS)},
            {"debug": {"msg": "again"}, "register": "tried", "until": "tier < 3", "retries": 1, "delay": 0,
             "ignore_errors": True},
        ])  # fmt: skip

    def simple_task(self):
        task = self.action()
        keywords = {
            "when": self.random.choice(CONDITIONS),
            "register": "last",
            "loop": self.random.choice([[1, 2], [], "{{ shared.list }}"]),
            "no_log": self.random.choice([True, "{{ tier > 2 }}"]),
            "vars": {"tier": 2},
            "throttle": 2,
            "check_mode": True,
        }
        task = {**{key: value for key, value in keywords.items() if self.chance(0.15)}, **task}
        if self.chance(0.15):
            task.update(changed_when=self.random.choice(CONDITIONS), notify="react")
        return task

    def block(self, depth):
        fail = {"fail": {"msg": self.expression()}, "when": self.random.choice(CONDITIONS)}
        report = {"debug": {"msg": "{{ ansible_failed_result.msg | default('') }}"}}
        return {"block": [*self.tasks(2, depth), fail], "rescue": [report], "always": self.tasks(1, depth)}

    def included_file(self, depth):
        file = self.name("file") + ".yml"
        self.save(file, self.tasks(2, depth))
        keyword = self.random.choice(["include_tasks", "import_tasks"])
        return {keyword: f"{self.project.dir}/{file}", "when": self.random.choice([True, *CONDITIONS[:3]])}

    def role(self, depth):
        role = self.name("role")
        self.save(f"roles/{role}/defaults/main.yml", {"role_default": f"{role} on {{{{ inventory_hostname }}}}"})
        self.save(f"roles/{role}/tasks/main.yml", self.tasks(2, depth))
        return {self.random.choice(["include_role", "import_role"]): {"name": role}}

    def run_wide_change(self):
        pick = self.random.choice
        return pick([
            {"add_host": {"name": self.name("new"), "groups": "made"}},
            {"group_by": {"key": "tier_{{ tier }}"}},
            {"set_fact": {pick(NAMES): "{{ inventory_hostname }}"}, "run_once": True},
            {"set_fact": {pick(NAMES): "lent"}, "delegate_to": pick(HOSTS), "delegate_facts": True},
            {"meta": pick(["flush_handlers", "clear_facts", "refresh_inventory"])},
        ])  # fmt: skip

    def tasks(self, count, depth):
        tasks = []
        for _ in range(count):
            if depth < 2 and self.chance(0.25):
                task = self.random.choice([self.block, self.included_file, self.role])(depth + 1)
            elif depth == 0 and self.chance(0.25):
                task = self.run_wide_change()
            else:
                task = self.simple_task()
            tasks.append({"name": self.name("task"), **task})
        return tasks

    def play(self):
        return {
            "hosts": "targets",
            "gather_facts": False,
            "serial": self.random.choice([0, 0, 3]),
            "vars": {"shared": {"list": [1, 2]}},
            "tasks": [{"debug": {"var": "by_plugin"}}, *self.tasks(7, 0)],
            "handlers": [{"name": "react", "debug": {"msg": self.expression()}}],
        }


def write_plugins(project):
    plugins.library(project, "ledger", LEDGER)
    hook = "v2_playbook_on_task_start(self, task, is_conditional)"
    plugins.callback(project, "import ledger", hook, "ledger.count()")
    plugins.function(project, "tallied", "return ledger.count()", "import ledger")
    plugins.lookup(project, "tally", "return [ledger.count()]", "import ledger")
    plugins.action(project, "tally", "return {'count': ledger.count()}", "import ledger")
    plugins.variables(project, "memo", "return {'memo': ledger.first_count()}", "import ledger")
    project.write("templates/tally.j2", "{{ tier | tallied }}")
    project.write("group_vars/targets.yml", "by_plugin: '{{ 0 | tallied }}'\n")
    project.env.update(ANSIBLE_CACHE_PLUGIN="jsonfile", ANSIBLE_CACHE_PLUGIN_CONNECTION=str(project.dir / "out/facts"))


def generate(seed, project, with_plugins):
    if with_plugins:
        write_plugins(project)
    project.hosts(*(f"{host} tier={n}" for n, host in enumerate(HOSTS, 1)), "[odd]", "h1", "h3")
    project.write("group_vars/all.yml", "unsafe_text: !unsafe '{{ left alone }}'\n")
    project.write("vars/extra.yml", "from_file: '{{ tier * 10 }}'\n")
    project.write("files/note.txt", "a note\n")
    project.write("templates/greeting.j2", "{% for n in range(tier) %}hello {{ inventory_hostname }} {% endfor %}")
    generator = Generator(seed, project, with_plugins)
    generator.save("play.yml", [generator.play(), generator.play()])
