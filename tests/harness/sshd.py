"""A throwaway sshd on the loopback address, which any number of inventory hosts can share."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import psutil

from harness import processes


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Sshd:
    def __init__(self, project):
        self._project = project
        self.port = free_port()
        folder = project.dir / "ssh"
        folder.mkdir()
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        project.write("ssh/known_hosts", f"loopback {(folder / 'host_key.pub').read_text()}")
        server = project.write("ssh/sshd_config", f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/user_key.pub
            PidFile {folder}/pid
            AuthenticationMethods publickey
            StrictModes no
            UsePAM no
            PermitUserRC no
            MaxStartups 200
            SetEnv HOME={project.dir}/home {processes.MARKER}={project.dir}
            Subsystem sftp internal-sftp
        """)  # fmt: skip
        self.config = project.write("ssh/config", f"""
            Host *
              HostName 127.0.0.1
              Port {self.port}
              HostKeyAlias loopback
              IdentityFile {folder}/user_key
              IdentitiesOnly yes
              IdentityAgent none
              UserKnownHostsFile {folder}/known_hosts
              GlobalKnownHostsFile /dev/null
        """)  # fmt: skip
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # for privilege separation
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert sshd, "these tests need sshd: install openssh-server"
        self.process = psutil.Popen([sshd, "-D", "-f", server, "-E", folder / "log"], stdin=subprocess.DEVNULL)
        project.wait_for_file("ssh/pid")

    def hosts(self, *lines, **variables):
        """Replace the project's inventory with hosts that are reached through this server."""
        arguments = f"-F {self.config} -o ControlPath={self._project.dir}/cp-%n"
        self._project.hosts(*lines, **{"ansible_connection": "ssh", "ansible_ssh_common_args": arguments, **variables})

    def close(self):
        processes.kill([*self.process.children(recursive=True), self.process])
        self.process.wait()
