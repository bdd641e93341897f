"""ssh, sudo and persistent connections."""

import os
import pwd
import shutil

import pytest

from harness import is_alive, wait_for


def test_hosts_behind_sshd_keep_their_masters_when_a_worker_dies(project, sshd, mode):
    sshd.hosts("h[1:3]", ansible_ssh_pipelining=True)
    project.tasks("""
    - raw: echo $SSH_CONNECTION
      register: before
    - fault: {mode: kill}
      ignore_errors: true
    - copy: {content: "{{ inventory_hostname }}", dest: "{{ playbook_dir }}/{{ inventory_hostname }}.txt"}
    - raw: echo $SSH_CONNECTION
      register: after
    - assert: {that: ["'127.0.0.1' in after.stdout", after.stdout == before.stdout]}
    """)

    run = project.run(mode=mode, timeout=120)

    assert run.rc == 0
    assert {host: counts["ignored"] for host, counts in run.recap.items()} == {"h1": 0, "h2": 1, "h3": 0}
    assert [(project.dir / f"{host}.txt").read_text() for host in run.recap] == ["h1", "h2", "h3"]


def test_an_unreachable_host_is_only_unreachable(project, sshd, mode):
    sshd.hosts("h1", "h2 ansible_user=no-such-user")
    project.tasks("- raw: 'true'")

    run = project.run(mode=mode)

    assert run.rc == 4
    assert (run.recap["h1"]["ok"], run.recap["h2"]["unreachable"], run.recap["h2"]["failed"]) == (1, 1, 0)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can sudo without a change to the machine")
def test_sudo_to_a_second_user(project, mode):
    # The environment's own Python may lie where that user cannot read.
    project.hosts("h1", ansible_python_interpreter="/usr/bin/python3")
    (project.dir / "drop").mkdir()
    (project.dir / "drop").chmod(0o777)
    project.tasks("""
    - shell: touch {{ playbook_dir }}/drop/theirs
      become: true
      become_user: nobody
    - shell: touch {{ playbook_dir }}/drop/ours
    """)

    assert project.run(mode=mode, env={"ANSIBLE_REMOTE_TMP": project.dir / "drop/tmp"}).rc == 0

    owners = {name: (project.dir / "drop" / name).stat().st_uid for name in ("theirs", "ours")}
    assert owners == {"theirs": pwd.getpwnam("nobody").pw_uid, "ours": 0}


DEVICE = '''
DOCUMENTATION = """
connection: device
short_description: counts its calls
options:
  persistent_connect_timeout: {type: int, default: 30}
  persistent_command_timeout: {type: int, default: 30}
  persistent_log_messages: {type: boolean, default: false}
"""
import os

from ansible.plugins.connection import NetworkConnectionBase


class Connection(NetworkConnectionBase):
    transport = "device"
    has_pipelining = True
    calls = 0

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._sub_plugin = {"type": "external", "name": "none"}

    def _connect(self):
        self._connected = True

    def count(self):
        self._connect()
        self.calls += 1
        with open(os.path.join(os.environ["CASE_TMP"], "devices"), "a") as devices:
            print(os.getpid(), file=devices)
        return self.calls
'''
COUNT = """
#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.connection import Connection

module = AnsibleModule({"expect": {"type": "int"}})
calls = Connection(module._socket_path).count()
module.exit_json(failed=calls != module.params["expect"], calls=calls)
"""


@pytest.mark.slow
def test_a_persistent_connection_outlives_workers_but_not_the_run(project, mode):
    project.hosts("h1", "h2", ansible_connection="device")
    project.write("connection_plugins/device.py", DEVICE)
    project.write("library/count.py", COUNT)
    project.tasks("""
    - count: {expect: 1}
    - count: {expect: 2}
    - fault: {mode: kill}
      ignore_errors: true
    - count: {expect: 3}
    """)

    run = project.run(mode=mode, timeout=120)

    assert run.rc == 0
    assert run.recap["h2"]["ignored"] == 1
    devices = set(map(int, (project.dir / "devices").read_text().split()))
    assert len(devices) == 2
    wait_for(lambda: not any(map(is_alive, devices)), "the connections to close", 10)


@pytest.mark.ansible(since="2.12")
def test_sshpass_is_found_once_a_task_has_installed_it(project):
    project.hosts("h1", ansible_connection="ssh", ansible_password="x", ansible_ssh_password_mechanism="sshpass")
    # It waits for the password, or Ansible could find the pipe closed.
    stand_in = '#!/bin/sh\n[ -z "$1" ] || read -r password < /dev/fd/${1#-d}\necho through sshpass\n'
    project.write("stand-in", stand_in, executable=True)
    (project.dir / "bin").mkdir()
    for command in ("sh", "cp"):
        (project.dir / "bin" / command).symlink_to(shutil.which(command))
    project.tasks("""
    - raw: "true"
      ignore_errors: true
      ignore_unreachable: true
    - raw: cp stand-in bin/sshpass
      connection: local
      vars: {ansible_connection: local}
    - raw: "true"
    """)
    env = {"PATH": f"{project.ansible.bin}:{project.dir}/bin", "ANSIBLE_HOST_KEY_CHECKING": "false"}

    run = project.run("--forks", 1, "-v", mode="spawn", env=env)

    assert run.rc == 0 and "install the sshpass" in run.output and "through sshpass" in run.stdout
