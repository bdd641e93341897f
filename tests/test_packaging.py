"""Installing forkguard as a user would, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import ROOT
from harness.environments import PYTHONS, interpreter
from harness.wheel import copy_source, wheel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def new_virtualenv(folder, python):
    subprocess.run([python, "-m", "venv", folder], check=True)
    return folder / "bin"


def test_wheel_holds_the_whole_shim_and_one_binary():
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "python_shim", text=True).split()
    with zipfile.ZipFile(wheel()) as archive:
        assert set(tracked) - set(archive.namelist()) == set()
        assert [file.filename for file in archive.infolist() if file.file_size > 4 << 20] == ["forkguard/bin/forkguard"]
    assert "-py3-none-" in wheel().name


@pytest.mark.ansible("2.9", "2.21")
def test_wheel_guards_a_run(project, ansible):
    scripts = new_virtualenv(project.dir / "venv", interpreter(PYTHONS[ansible.version]))
    subprocess.run([scripts / "pip", "install", "-q", wheel()], check=True)
    # Borrowing Ansible saves installing it again. The working tree's own .pth file is not read this way.
    next(scripts.parent.glob("lib/*/site-packages")).joinpath("ansible.pth").write_text(str(ansible.site_packages))
    (project.dir / "link").symlink_to(scripts / "forkguard")
    project.tasks("- fault: {mode: kill}")

    playbook = [scripts / "python", ansible.bin / "ansible-playbook", "play.yml"]
    run = project.run(project.dir / "link", "run", "--", *playbook, guard=None, env={"PATH": f"{scripts}:{os.defpath}"})

    assert "worker-died" in run.stdout
    assert {host: counts["failed"] for host, counts in run.recap.items()} == {"h1": 0, "h2": 1, "h3": 0}


@pytest.mark.parametrize("python", ["3.6", "3.12"])
def test_installs_from_git_with_the_pip_that_python_ships(tmp_path, python):
    source = copy_source(tmp_path / "source")
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "-m", "t"],
    ):
        subprocess.run(["git", *arguments], cwd=source, check=True, capture_output=True)
    scripts = new_virtualenv(tmp_path / "venv", interpreter(python))

    subprocess.run([scripts / "pip", "install", "-q", f"git+file://{source}"], check=True)

    version = subprocess.check_output(
        [scripts / "python", "-c", "import forkguard; print(forkguard.VERSION)"], text=True
    )
    assert version.strip() in subprocess.check_output([scripts / "forkguard", "--version"], text=True)


def test_building_without_go_says_so(tmp_path):
    path = [folder for folder in os.get_exec_path() if not Path(folder, "go").exists()]
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, copy_source(tmp_path / "source")]

    built = subprocess.run(command, env={**os.environ, "PATH": ":".join(path)}, capture_output=True, text=True)

    assert built.returncode != 0
    assert "building from source needs Go" in built.stderr
    assert "Traceback" not in built.stderr


def test_launcher_copied_away_from_its_package_says_so(tmp_path):
    launcher = tmp_path / "bin/forkguard"
    launcher.parent.mkdir()
    with zipfile.ZipFile(wheel()) as archive:
        member = next(name for name in archive.namelist() if name.endswith("/scripts/forkguard"))
        shutil.move(archive.extract(member, tmp_path), launcher)
    launcher.chmod(0o755)

    started = subprocess.run([launcher], capture_output=True, text=True)

    assert started.returncode == 2
    assert "reinstall it" in started.stderr
