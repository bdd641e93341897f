"""Modules on many distant hosts."""

import subprocess
from pathlib import Path

MODULES = """
- file: {path: "/srv/{{ inventory_hostname }}", state: directory}
- stat: {path: /etc/motd}
  register: motd
- command: uptime
  when: motd.stat.exists
- lineinfile: {path: /etc/hosts, line: "10.0.0.1 {{ inventory_hostname }}"}
- user: {name: deploy}
- apt: {name: nginx}
- systemd: {name: nginx, state: started}
- cron: {name: backup, job: /usr/local/bin/backup, hour: 3}
"""


def fleet(project):
    ssh = project.dir / "ssh"
    subprocess.run(["gcc", "-std=c23", "-O2", "-o", ssh, Path(__file__).with_name("distant_ssh.c")], check=True)
    project.hosts("h[1:200]", ansible_connection="ssh", ansible_ssh_executable=ssh)
    project.env["ANSIBLE_FORKS"] = "50"
    project.tasks(MODULES)
