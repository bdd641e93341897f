"""One started command and what it has printed."""

import json
import re
import subprocess
from pathlib import Path

import psutil

from harness.processes import wait_for

# On a busy machine a task's first notice may find it still starting, and its next comes 30 s later.
OUTPUT_TIMEOUT = 90


def parse_recap(output):
    lines = re.findall(r"^(\S+)\s+: (ok=.*)$", output, re.M)
    return {host: {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", counts)} for host, counts in lines}


class Run:
    """Output goes to files, so that a process left behind cannot hold a test up."""

    def __init__(self, command, log, **popen):
        self._stdout, self._stderr = Path(f"{log}.out"), Path(f"{log}.err")
        with open(self._stdout, "ab") as stdout, open(self._stderr, "ab") as stderr:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, "start_new_session": True}
            self.process = subprocess.Popen([str(word) for word in command], **{**defaults, **popen})
        self.pid = self.process.pid
        self.on_end = lambda run: None

    def __repr__(self):
        return f"$ {' '.join(self.process.args)}\nstatus {self.rc}\n{self.stdout[-6000:]}\n{self.stderr[-6000:]}"

    @property
    def rc(self):
        """The exit status, minus the signal's number, or None while it runs."""
        return self.process.poll()

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def recap(self):
        return parse_recap(self.stdout)

    def json(self):
        return json.loads(self.stdout)

    def wait(self, timeout=60):
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s:\n{self!r}") from None
        self.on_end(self)
        return self

    def wait_for_output(self, pattern, timeout=OUTPUT_TIMEOUT):
        """The match of a regular expression in either stream."""

        def match():
            ended = self.rc is not None
            found = re.search(pattern, self.output)
            assert found or not ended, f"ended without printing {pattern!r}:\n{self!r}"
            return found

        return wait_for(match, lambda: f"{pattern!r} from:\n{self!r}", timeout)

    def controller(self):
        """The Ansible controller, as a psutil process: the command itself or its nearest such descendant."""
        return self._find(lambda words: any(Path(word).name.startswith("ansible") for word in words[1:2]), "controller")

    def sidecar(self):
        return self._find(lambda words: words[1:2] == ["sidecar"], "sidecar")

    def _find(self, fits, what):
        def is_copy(process):
            """Until it executes its own program, a child has its parent's command line."""
            return process.pid != self.pid and fits(psutil.Process(process.ppid()).cmdline())

        def search():
            assert self.rc is None, f"ended before it had a {what}:\n{self!r}"
            try:
                level = [psutil.Process(self.pid)]
                while level:
                    if found := [process for process in level if fits(process.cmdline()) and not is_copy(process)]:
                        return found[0]
                    level = [child for process in level for child in process.children()]
            except psutil.NoSuchProcess:
                pass
            return None

        return wait_for(search, f"the {what}")
