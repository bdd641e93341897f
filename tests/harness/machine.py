"""A target in PID, mount and network namespaces of its own, whose every change to a file is private."""

import os
import subprocess

import psutil

from harness import processes

PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BOOT = """
    set -e
    cd "$1"
    mount -t tmpfs none layers
    for folder in etc usr var; do
      mkdir layers/$folder layers/$folder.work
      mount -t overlay none -o lowerdir=/$folder,upperdir=layers/$folder,workdir=layers/$folder.work /$folder
    done
    for folder in run home root mnt; do mount -t tmpfs -o mode=755 none /$folder; done
    ip link set lo up
    mkdir /run/sshd
    useradd --create-home --skel /dev/null --shell /bin/bash --password '*' --uid 51000 deploy
    echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers
    echo "127.0.0.1 localhost $(hostname)" >/etc/hosts
    /usr/sbin/sshd -D -f sshd_config -E "$1/log" &
    wait
"""
BUSYBOX = """
    for tool in sh awk cat dd grep head id ls readlink sleep stty tr uname; do ln -sf busybox /usr/bin/$tool; done
    rm /usr/bin/ss
"""


class Machine:
    """Hosts log in as `deploy`, who may use sudo without a password. Its network is a loopback of its own."""

    def __init__(self, project):
        assert os.geteuid() == 0, "this test needs root, to make namespaces"
        self._project = project
        self.dir = project.dir / "machine"
        (self.dir / "layers").mkdir(parents=True)
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.dir / key], check=True)
        project.write("machine/known_hosts", f"machine {(self.dir / 'host_key.pub').read_text()}")
        project.write("machine/sshd_config", f"""
            ListenAddress 127.0.0.1:22
            HostKey {self.dir}/host_key
            AuthorizedKeysFile {self.dir}/user_key.pub
            PidFile {self.dir}/pid
            AuthenticationMethods publickey
            StrictModes no
            UsePAM no
            LogLevel VERBOSE
            MaxStartups 300
            Subsystem sftp internal-sftp
        """)  # fmt: skip
        namespaces = ["unshare", "--pid", "--net", "--mount-proc", "--propagation", "private", "--fork", "--kill-child"]
        self._outside = psutil.Popen(
            [*namespaces, "dash", "-c", BOOT, "boot", self.dir], stdin=subprocess.DEVNULL, env={"PATH": PATH}
        )
        project.wait_for_file("machine/pid")
        (self._init,) = self._outside.children()
        self.config = project.write("machine/config", f"""
            Host *
              ProxyCommand nsenter --target {self._init.pid} --net busybox nc 127.0.0.1 22
              ControlPath {project.dir}/cp-%n
              HostKeyAlias machine
              IdentityFile {self.dir}/user_key
              IdentitiesOnly yes
              IdentityAgent none
              UserKnownHostsFile {self.dir}/known_hosts
              GlobalKnownHostsFile /dev/null
        """)  # fmt: skip
        project.may_outlive("busybox nc")

    def hosts(self, *lines, **variables):
        """Replace the project's inventory with hosts that are all this machine, each by a connection of its own."""
        defaults = {
            "ansible_connection": "ssh",
            "ansible_user": "deploy",
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_remote_tmp": "~/.ansible/tmp",
            "ansible_async_dir": "~/.ansible_async",
            "ansible_ssh_common_args": f"-F {self.config} -o ControlPath={self._project.dir}/cp-%n",
        }
        self._project.hosts(*lines, **{**defaults, **variables})

    def run(self, script):
        """Run a script there as root, in the project's folder, and return its output. It may leave processes behind."""
        output = self.dir / "output"
        with open(output, "w") as file:
            enter = ["nsenter", "--target", str(self._init.pid), "--pid", "--mount", "--net"]
            status = subprocess.call(
                [*enter, "dash", "-ec", f"cd {self._project.dir}\n{script}"],
                stdin=subprocess.DEVNULL, stdout=file, stderr=file, env={"PATH": PATH},
                timeout=30, start_new_session=True,
            )  # fmt: skip
        assert status == 0, output.read_text()
        return output.read_text()

    def use_busybox(self):
        self.run(BUSYBOX)

    def processes(self, name):
        return [p for p in self._init.children(recursive=True) if processes.is_alive(p.pid) and _name(p) == name]

    def sessions(self):
        """How many commands and transfers its sshd has started."""
        return (self.dir / "log").read_text().count("Starting session")

    def close(self):
        processes.kill([self._init])
        self._outside.wait(30)


def _name(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return None
