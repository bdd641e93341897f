"""One virtual environment per Ansible version, made on demand, that sees the working tree's shim."""

import contextlib
import fcntl
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHIM = ROOT / "python_shim"
BINARY = SHIM / "forkguard/bin/forkguard"
CACHE = Path(os.environ.get("FG_TEST_CACHE", ROOT / ".cache")).resolve()

# The newest Ansible runs on the newest Python, and the others on an old one that they support.
PYTHONS = {
    "2.9": "3.6", "2.10": "3.6", "2.11": "3.6", "2.12": "3.8", "2.13": "3.8", "2.14": "3.9", "2.15": "3.9",
    "2.16": "3.10", "2.17": "3.10", "2.18": "3.11", "2.19": "3.11", "2.20": "3.12", "2.21": "3.13", "2.22": "3.15",
}  # fmt: skip
SUPPORTED = list(PYTHONS)
NEWEST = SUPPORTED[-1]
ERAS = ["2.9", "2.12", "2.15", "2.20", "2.21", "2.22"]


def release(version):
    return tuple(int(part) for part in version.split("."))


@dataclass(frozen=True)
class Ansible:
    version: str
    prefix: Path

    @property
    def bin(self):
        return self.prefix / "bin"

    @property
    def python(self):
        return self.bin / "python"

    @property
    def site_packages(self):
        return next(self.prefix.glob("lib/python*/site-packages"))

    def since(self, version):
        return release(self.version) >= release(version)

    def until(self, version):
        return release(self.version) <= release(version)


@contextlib.contextmanager
def locked(name, kind=fcntl.LOCK_EX):
    """Keep parallel test processes from making the same thing twice."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / name, "w") as lock:
        fcntl.flock(lock, kind)
        yield


def build_binary():
    command = ["go", "build", "-trimpath", "-o", BINARY, "./cmd/forkguard"]
    with locked("binary"):
        subprocess.run(command, cwd=ROOT, env={**os.environ, "CGO_ENABLED": "0"}, check=True)


def interpreter(version):
    """A Python of that minor version: from PATH, pyenv, or else conda-forge."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    conda = CACHE / "python" / version
    candidates = [
        shutil.which(f"python{version}"),
        *pyenv.glob(f"versions/{version}.*/bin/python"),
        conda / "bin/python",
    ]
    with locked(f"python-{version}"):
        for python in candidates:
            # A pyenv shim is on PATH even for a version that it will refuse to run.
            if python and Path(python).exists():
                if subprocess.run([python, "-c", "import ensurepip, ssl"], capture_output=True).returncode == 0:
                    return Path(python)
        if not shutil.which("micromamba"):
            raise RuntimeError(f"no Python {version} on PATH or in pyenv: install it, or micromamba to fetch it")
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", conda, "-c", "conda-forge", f"python={version}"], check=True
        )
        return conda / "bin/python"


def requirement(version):
    distribution = {"2.9": "ansible", "2.10": "ansible-base"}.get(version, "ansible-core")
    return f"{distribution}=={version}.*"


def virtualenv(prefix, python_version, packages):
    """Make prefix hold that Python and those packages, unless it does already."""
    stamp, wanted = prefix / "packages.txt", "\n".join(packages)
    with locked(f"venv-{prefix.name}"):
        if stamp.exists() and stamp.read_text() == wanted and (prefix / f"lib/python{python_version}").is_dir():
            return
        subprocess.run([interpreter(python_version), "-m", "venv", "--clear", prefix], check=True)
        install = [prefix / "bin/python", "-m", "pip", "install", "-q"]
        # The pip that comes with an old Python cannot read today's wheel tags.
        subprocess.run([*install, "--upgrade", "pip", "wheel"], check=True)
        subprocess.run([*install, *packages], check=True)
        stamp.write_text(wanted)


def environment(version, name=None, packages=(), python=None):
    """That Ansible beside the working tree's forkguard. Further packages get an environment of their own name."""
    python = python or PYTHONS[version]
    parts = [version, name, python != PYTHONS[version] and f"py{python}"]
    ansible = Ansible(version, CACHE / "ansible" / "-".join(filter(None, parts)))
    virtualenv(ansible.prefix, python, [requirement(version), "h2", *packages])
    link = ansible.site_packages / "forkguard-working-tree.pth"
    text = f"{SHIM}\n{(SHIM / 'forkguard.pth').read_text()}"
    with locked(f"venv-{ansible.prefix.name}"):
        if not link.exists() or link.read_text() != text:
            link.write_text(text)
    return ansible
