"""Drives real Ansible installations as subprocesses, for tests, benchmarks and chaos runs."""

from harness.environments import BINARY, ROOT, Ansible, environment
from harness.processes import is_alive, wait_for
from harness.project import Project
from harness.run import Run
from harness.sshd import Sshd

__all__ = ["BINARY", "ROOT", "Ansible", "Project", "Run", "Sshd", "environment", "is_alive", "wait_for"]
