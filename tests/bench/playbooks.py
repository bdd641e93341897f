"""The playbooks that are timed. Each function fills a project."""

import json
import shutil

import yaml

SMALL_TASKS = """
- set_fact: {{port_{n}: "{{{{ 8000 + {n} }}}}", label: "{{{{ inventory_hostname }}}}-{n}"}}
- assert: {{that: ["port_{n} | int > 1024", "label.startswith(inventory_hostname)"], quiet: true}}
- debug: {{msg: "{{{{ label | upper }}}} listens on {{{{ port_{n} }}}}"}}
- command: /bin/false
  when: port_{n} | int < 0
"""
SHOUT = """
class FilterModule:
    def filters(self):
        return {"shout": lambda text: text.upper() + "!"}
"""


def small_tasks(count):
    return "".join(SMALL_TASKS.format(n=n) for n in range(count // 4))


def tasks(project):
    project.hosts("h[1:50]")
    project.tasks(small_tasks(20))


def write_roles(project, names):
    for name in names:
        defaults = {f"{name}_{n}": f"{{{{ inventory_hostname }}}}-{n}" for n in range(20)}
        project.write(f"roles/{name}/defaults/main.yml", json.dumps(defaults))
        project.write(f"roles/{name}/tasks/main.yml", small_tasks(4) + "- include_tasks: more.yml\n")
        project.write(
            f"roles/{name}/tasks/more.yml",
            f"""
            - set_fact: {{{name}_names: "{{{{ [{name}_1, {name}_2] | map('upper') | list }}}}"}}
            - debug: {{var: {name}_names}}
              when: inventory_hostname is match('h1')
            """,
        )


def roles(project):
    project.hosts("h[1:50]")
    write_roles(project, ["base", "web", "db"])
    project.playbook("- {hosts: all, gather_facts: false, roles: [base, web, db]}")


def gathered_size_facts():
    """About 100 names and 20 kB, as `setup` gives for a small server."""
    facts = {f"ansible_fact_{n}": f"the value of fact number {n}" for n in range(90)}
    for n in range(8):
        facts[f"ansible_eth{n}"] = {"mtu": 1500, "features": {f"offload_feature_{k}": "off [fixed]" for k in range(60)}}
    return {**facts, "ansible_nodename": "{{ inventory_hostname }}.example", "cacheable": True}


def cache_gathered_facts(project, hosts):
    """Give every host what `setup` finds on this machine, through the jsonfile cache."""
    project.env.update(ANSIBLE_CACHE_PLUGIN="jsonfile", ANSIBLE_CACHE_PLUGIN_CONNECTION=str(project.dir / "facts"))
    assert project.run("ansible", "h1", "-m", "setup", guard=None).rc == 0
    (first,) = (project.dir / "facts").iterdir()
    for n in range(2, hosts + 1):
        shutil.copy(first, first.with_name(first.name.replace("h1", f"h{n}")))


def inventory(hosts, gathered):
    def fill(project):
        project.hosts(f"h[1:{hosts}]")
        write_roles(project, ["base"])
        project.write(
            "hosts.j2",
            "{% for h in groups.all %}{{ h }} {{ hostvars[h].ansible_nodename | default('') }}\n{% endfor %}",
        )
        project.tasks(
            "- template: {src: hosts.j2, dest: '{{ playbook_dir }}/hosts'}\n  run_once: true\n  changed_when: false",
            pre_tasks=[] if gathered else [{"set_fact": gathered_size_facts()}],
            roles=["base"],
        )
        if gathered:
            cache_gathered_facts(project, round(hosts * project.scale))

    return fill


def modules(hosts, rounds):
    def fill(project, sshd=None):
        (sshd or project).hosts(f"h[1:{hosts}]")
        project.write("motd.j2", "Welcome to {{ inventory_hostname }}\n")
        one_round = """
        - file: {path: "{{ root }}/N", state: directory}
        - copy: {content: "N", dest: "{{ root }}/N/copied"}
        - template: {src: motd.j2, dest: "{{ root }}/N/motd"}
        - stat: {path: "{{ root }}/N/motd"}
        - command: /bin/true
        """
        project.tasks(
            "".join(one_round.replace("N", str(n)) for n in range(rounds)),
            vars={"root": "{{ playbook_dir }}/out/{{ inventory_hostname }}"},
        )

    return fill


def different_modules(project):
    project.hosts("h1")
    project.tasks("""
    - file: {path: "{{ playbook_dir }}/out", state: directory}
    - lineinfile: {path: "{{ playbook_dir }}/out/text", line: one, create: true}
    - blockinfile: {path: "{{ playbook_dir }}/out/text", block: two}
    - replace: {path: "{{ playbook_dir }}/out/text", regexp: one, replace: three}
    - stat: {path: "{{ playbook_dir }}/out/text"}
    - slurp: {src: "{{ playbook_dir }}/out/text"}
    - wait_for: {path: "{{ playbook_dir }}/out/text"}
    - find: {paths: "{{ playbook_dir }}/out"}
    - tempfile: {path: "{{ playbook_dir }}/out"}
    - getent: {database: passwd}
    - command: /bin/true
    - ping:
    """)


def plugins(project, hosts=20):
    project.hosts(f"h[1:{hosts}]")
    project.write(
        "action_plugins/greet.py",
        """
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                return {"changed": False, "greeting": "hello " + self._task.args["name"]}
        """,
    )
    project.write(
        "lookup_plugins/cloud.py",
        """
        from ansible.plugins.lookup import LookupBase
        import cloud_sdk

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                return [cloud_sdk.Service7().describe(term) for term in terms]
        """,
    )
    # A slow import that works as real ones do, by building many classes.
    project.write(
        "lib/cloud_sdk.py",
        """
        import collections

        for n in range(400):
            shape = collections.namedtuple("Shape", "region zone kind")
            globals()["Service%d" % n] = type("Service", (), {"shape": shape, "describe": lambda self, name: name * 2})
        """,
    )
    project.env["PYTHONPATH"] = str(project.dir / "lib")
    project.write("filter_plugins/text.py", SHOUT)
    one_round = """
    - greet: {name: "{{ inventory_hostname }}"}
    - debug: {msg: "{{ lookup('cloud', inventory_hostname) }}"}
    - set_fact: {loud: "{{ inventory_hostname | shout }}"}
    """
    project.tasks(one_round * 3)


def users_file(count):
    users = [
        {"name": f"user{n}", "uid": 1000 + n, "groups": ["staff", f"team{n % 20}"], "key": f"ssh-ed25519 {n:068}"}
        for n in range(count)
    ]
    return yaml.safe_dump({"users": users})


def vars_files(project):
    project.hosts("h[1:50]")
    project.write("users.yml", users_file(30))
    project.tasks(small_tasks(12), vars_files=["users.yml"])


def large_variables(project):
    project.hosts("h[1:50]")
    project.write("group_vars/all.yml", users_file(2000))
    project.write("filter_plugins/text.py", SHOUT)
    one_round = """
    - set_fact: {loud: "{{ users[0].name | shout }}"}
    - set_fact: {louder: "{{ hostvars.h1.users[1].name | shout }}"}
    """
    project.tasks(one_round * 3)


def single(project):
    project.hosts("h[1:1]")
    project.tasks("- debug: {msg: hello}")


def large_result(project):
    project.hosts("h1")
    project.write("large", "0123456789abcde " * (20 * 2**20 // 16))
    project.tasks("""
    - command: cat {{ playbook_dir }}/large
      register: large
    - assert: {that: large.stdout | length > 20000000, quiet: true}
    """)


def long_loop(project):
    project.hosts("h1")
    project.tasks("""
    - debug: {msg: "{{ item }}"}
      loop: "{{ range(10000) | list }}"
    """)
