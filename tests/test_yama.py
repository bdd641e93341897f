"""Who is given the right to look into the controller. The kernel need not have Yama: the grants are only listed."""

import os
import subprocess

import psutil
import pytest

PRCTL = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    #include <sys/syscall.h>

    int prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d) {
        if (option != 0x59616d61) return syscall(SYS_prctl, option, a, b, c, d);
        FILE *grants = fopen(getenv("GRANTS"), "a");
        fprintf(grants, "%d %lu\n", getpid(), a);
        return fclose(grants);
    }
"""
PRETEND = """
    mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
    echo 1 > /proc/sys/kernel/yama/ptrace_scope && exec forkguard run -- ansible-playbook play.yml
"""


@pytest.mark.once
@pytest.mark.skipif(os.geteuid() != 0, reason="needs a mount namespace")
def test_no_task_descends_from_the_process_that_may_look(project, mode):
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", project.dir / "prctl.so", project.write("prctl.c", PRCTL)], check=True
    )
    project.hosts("h1")
    project.tasks("- raw: echo $$ > command; until [ -e go ]; do sleep 0.1; done")
    env = {"LD_PRELOAD": project.dir / "prctl.so", "GRANTS": project.dir / "grants"}
    run = project.start("unshare", "--mount", "sh", "-c", PRETEND, guard=None, mode=mode, env=env)
    ancestors = {process.pid for process in psutil.Process(int(project.wait_for_file("command"))).parents()}

    grants = dict(map(int, line.split()) for line in project.wait_for_file("grants").splitlines())
    (deputy,) = set(grants.values())
    assert run.pid in grants and len(grants) == (2 if mode == "watch" else 1)
    assert deputy not in ancestors and not psutil.Process(deputy).children()
    project.write("go", "")
    assert run.wait().rc == 0
