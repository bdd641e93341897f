"""Tasks that stay in flight until a test lets them go."""

import psutil

from harness import is_alive, wait_for

# The command adds its pid to HOST.pid, so a second line would be a second run.
GATED = """
- name: gated
  shell: echo $$ >> $CASE_TMP/{{ inventory_hostname }}.pid; until [ -e $CASE_TMP/open ]; do sleep 0.1; done
"""


def in_flight(project, hosts=("h1", "h2", "h3")):
    """Each host's command, as a psutil process, once all are at the gate."""
    return {host: psutil.Process(int(project.wait_for_file(f"{host}.pid", timeout=60))) for host in hosts}


def open_gate(project):
    (project.dir / "open").touch()


def worker_of(process, run_dir):
    """The nearest ancestor that keeps breadcrumbs."""
    return next(parent for parent in process.parents() if (run_dir / f"{parent.pid}.breadcrumbs").exists())


def wait_until_gone(*processes):
    wait_for(lambda: not any(is_alive(process.pid) for process in processes), f"the end of {processes}", timeout=20)
