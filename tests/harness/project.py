"""A scratch folder that holds a playbook and its plugins, and runs them in isolation."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import textwrap
from pathlib import Path

import pexpect
import yaml

from harness import processes
from harness.environments import BINARY, ROOT, SHIM
from harness.run import OUTPUT_TIMEOUT, Run

FAULT_PLUGINS = ROOT / "tests/cases/common/action_plugins"
PLAYBOOK = ("ansible-playbook", "play.yml")


class Project:
    """`guard` is "run", "callback", a strategy ("linear", "free", "host_pinned"), or None for stock Ansible."""

    def __init__(self, ansible):
        self.ansible = ansible
        self.dir = Path(tempfile.mkdtemp(prefix="fg", dir="/tmp"))  # short, as it holds unix sockets
        self.dir.chmod(0o755)
        self.runs = []
        self._terminals = []
        self._may_outlive = [r"^\d+ ssh: .*\[mux\]"]
        for folder in ("home", "logs"):
            (self.dir / folder).mkdir()
        self.env = {
            "PATH": f"{BINARY.parent}:{ansible.bin}:{os.environ['PATH']}",
            "HOME": str(self.dir / "home"),
            "XDG_STATE_HOME": str(self.dir / "state"),
            "LC_ALL": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "ANSIBLE_NOCOLOR": "1",
            "ANSIBLE_INVENTORY": str(self.dir / "inventory"),
            "ANSIBLE_REMOTE_TMP": str(self.dir / "remote"),
            "ANSIBLE_ASYNC_DIR": str(self.dir / "async"),
            "ANSIBLE_ACTION_PLUGINS": str(FAULT_PLUGINS),
            processes.MARKER: str(self.dir),
        }
        self.write("ansible.cfg", "")  # shadows the machine's own
        self.hosts("h1", "h2", "h3")

    def write(self, name, text, executable=False):
        """Write dedented text; plugins go in Ansible's usual folders, such as `lookup_plugins/x.py`."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        if executable:
            path.chmod(0o755)
        return path

    def hosts(self, *lines, **variables):
        """Replace the inventory. Each line is a host, a range such as h[1:50], or a host with its variables."""
        variables = {
            "ansible_connection": "local",
            "ansible_python_interpreter": self.ansible.python,
            **variables,
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        self.write("inventory", "\n".join(["[targets]", *lines, "[targets:vars]", *settings, ""]))

    def playbook(self, text):
        return self.write("play.yml", text)

    def tasks(self, text, **keywords):
        """Write play.yml as one play on all hosts, without facts, with these play keywords."""
        play = yaml.safe_dump([{"hosts": "all", "gather_facts": False, **keywords}], sort_keys=False)
        return self.playbook(f"{play}  tasks:\n{textwrap.indent(textwrap.dedent(text), '  ')}")

    def invocation(self, *command, guard="run", mode=None, env=None):
        """The arguments and environment that start a command. In `env`, None unsets a variable."""
        command = [str(word) for word in command or PLAYBOOK]
        if command[0].startswith("-"):
            command = [*PLAYBOOK, *command]
        settings = {"FORKGUARD_MODE": mode}
        if guard == "run":
            command = [str(BINARY), "run", "--", *command]
        elif guard == "callback":
            key = "ANSIBLE_CALLBACKS_ENABLED" if self.ansible.since("2.11") else "ANSIBLE_CALLBACK_WHITELIST"
            settings[key] = "forkguard.core.guard"
        elif guard:
            settings["ANSIBLE_STRATEGY"] = f"forkguard.core.{guard}"
        if guard not in (None, "run") and not self.ansible.since("2.10"):
            settings["ANSIBLE_COLLECTIONS_PATHS"] = SHIM
        merged = {**self.env, **{k: v for k, v in settings.items() if v}, **(env or {})}
        return command, {name: str(value) for name, value in merged.items() if value is not None}

    def start(self, *command, guard="run", mode=None, env=None, **popen):
        """Start `ansible-playbook play.yml`, that with further options, or any other command."""
        is_playbook = not command or str(command[0]).startswith(("-", "ansible-playbook"))
        command, env = self.invocation(*command, guard=guard, mode=mode, env=env)
        run = Run(command, self.dir / "logs" / str(len(self.runs)), **{"cwd": self.dir, "env": env, **popen})
        if guard and is_playbook and env.get("XDG_STATE_HOME") == str(self.dir / "state"):
            run.on_end = self._check_guarded
        self.runs.append(run)
        return run

    def _check_guarded(self, run):
        """Most tests would pass on stock Ansible too."""
        if "PLAY RECAP" in run.stdout:
            assert any((self.dir / "state").rglob(f"*-{run.pid}.jsonl")), f"the run was not guarded:\n{run!r}"

    def run(self, *command, timeout=60, **options):
        return self.start(*command, **options).wait(timeout)

    def as_on_stock(self, *command, before=lambda: None, **options):
        """Run on stock Ansible and guarded. Both must succeed with the same lines, in whatever order hosts finish."""
        before()
        stock = self.run(*command, **{**options, "guard": None, "mode": None})
        before()
        known = len(self.records())
        guarded = self.run(*command, **options)
        assert (stock.rc, guarded.rc) == (0, 0)
        assert sorted(guarded.output.splitlines()) == sorted(stock.output.splitlines())
        assert len(self.records()) > known, "the run was not guarded"
        return guarded

    def forked_for(self):
        """Why each task of the last run was forked, by its name. Spawned tasks are left out."""
        tasks = [line["task"] for line in self.records()[-1] if "task" in line]
        assert tasks, "the run recorded no task"
        return {task["name"]: task.get("forked_for") for task in tasks if task["watched"]}

    def forkguard(self, *arguments, **options):
        return self.run(BINARY, *arguments, guard=None, **options)

    def terminal(self, *command, size=(40, 160), **options):
        """Start a command on a new controlling terminal, as a pexpect child."""
        command, env = self.invocation(*command, **options)
        env.setdefault("TERM", "xterm")
        child = pexpect.spawn(
            command[0], command[1:], dimensions=size, encoding="utf-8", codec_errors="replace", cwd=self.dir, env=env
        )
        child.timeout = OUTPUT_TIMEOUT
        child.logfile_read = open(self.dir / "logs" / f"terminal{len(self._terminals)}", "w")
        self._terminals.append(child)
        return child

    def wait_for_file(self, name, timeout=30):
        """A file's text, once it has some."""
        path = self.dir / name
        return processes.wait_for(
            lambda: path.exists() and path.read_text(), lambda: f"{name}:\n{self.transcript()}", timeout
        )

    def records(self):
        """Each run record, oldest first, as a list of its lines. One that is still being written is left out."""
        files = sorted((self.dir / "state").rglob("*.jsonl"))
        return [[json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]] for file in files]

    def recorded_tasks(self):
        return [line["task"] for record in self.records() for line in record if "task" in line]

    def processes(self):
        return processes.started_from(self.dir)

    def may_outlive(self, pattern):
        """Processes whose command line matches are meant to outlive their run."""
        self._may_outlive.append(pattern)

    def transcript(self):
        screens = [Path(child.logfile_read.name).read_text()[-6000:] for child in self._terminals]
        # Nothing else tells of a replaced sidecar.
        records = "".join(file.read_text() for file in (self.dir / "state").rglob("*.jsonl") if file.is_file())
        return "\n".join([*map(repr, self.runs), *screens, *re.findall(r'^\{"restart".*', records, re.M)])

    def close(self):
        """End every process from this folder, and return those that a finished run should not have left."""

        def strays():
            found = map(processes.describe, self.processes())
            return [text for text in found if not any(re.search(pattern, text) for pattern in self._may_outlive)]

        left = []
        if all(run.rc is not None for run in self.runs) and not any(child.isalive() for child in self._terminals):
            with contextlib.suppress(AssertionError):
                processes.wait_for(lambda: not strays(), timeout=5)
            left = strays()
        self._end_processes()
        shutil.rmtree(self.dir, ignore_errors=True)
        return left

    def _end_processes(self):
        # Sidecars go last, so that they can remove their run's directory.
        processes.kill(process for process in self.processes() if " sidecar " not in processes.describe(process))
        with contextlib.suppress(AssertionError):
            processes.wait_for(lambda: not self.processes(), timeout=2)
        while rest := self.processes():
            processes.kill(rest)
        for run in self.runs:
            run.process.kill()
            run.process.wait()
        for child in self._terminals:
            child.close(force=True)
            child.logfile_read.close()
