"""Builds the Go binary into the wheel. The metadata is here because Python 3.6's setuptools reads no pyproject.toml."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

from setuptools import Command, find_namespace_packages, setup
from setuptools.command.build_py import build_py

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:
    from wheel.bdist_wheel import bdist_wheel

# The binary is static, so one wheel fits every libc and every Python. GOOS and GOARCH choose another platform.
PLATFORM_TAGS = {
    ("linux", "amd64"): "manylinux1_x86_64.manylinux2014_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux2014_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
}


def go(*arguments):
    if not shutil.which("go"):
        raise SystemExit(
            "forkguard: building from source needs Go, and there is no `go` on PATH. Install it from "
            "https://go.dev/dl/, or install a wheel that `make dist` built on another machine."
        )
    done = subprocess.run(["go", *arguments], env={**os.environ, "CGO_ENABLED": "0"}, stdout=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(f"forkguard: `go {arguments[0]}` failed, as shown above. go.mod names the Go that it needs.")
    return done.stdout.decode()


def go_build(package, output):
    go("build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", os.path.abspath(output), package)


class BuildPackage(build_py):
    def run(self):
        shutil.rmtree(self.build_lib, ignore_errors=True)  # or a file since removed would be shipped
        super().run()
        shutil.copy("python_shim/forkguard.pth", self.build_lib)
        go_build("./cmd/forkguard", Path(self.build_lib, "forkguard/bin/forkguard"))


class BuildLauncher(Command):
    """Stands in for build_scripts, which copies text files."""

    user_options = []

    def initialize_options(self):
        self.build_dir = None
        self.executable = None

    def finalize_options(self):
        self.set_undefined_options("build", ("build_scripts", "build_dir"))

    def get_source_files(self):
        return self.distribution.scripts

    def run(self):
        go_build("./cmd/launcher", Path(self.build_dir, "forkguard"))


class PlatformWheel(bdist_wheel):
    def get_tag(self):
        self.root_is_pure = False
        native = super().get_tag()[2]
        self.root_is_pure = True
        return "py3", "none", PLATFORM_TAGS.get(tuple(go("env", "GOOS", "GOARCH").split()), native)


setup(
    name="forkguard",
    version=runpy.run_path("python_shim/forkguard/__init__.py")["VERSION"],
    description="Runs Ansible's workers safely, and explains any hang",
    license="GPL-3.0-or-later",
    python_requires=">=3.6",
    # The last releases that run on Python 3.6. Ansible's Python imports them, and may be older than the one that
    # installs them.
    install_requires=["h2~=4.1.0", "hpack~=4.0.0", "hyperframe~=6.0.1"],
    package_dir={"": "python_shim"},
    packages=find_namespace_packages("python_shim", exclude=["*.__pycache__", "*.egg-info", "forkguard.bin"]),
    package_data={"": ["*.json", "*.yml", "*.md", "py.typed"]},
    scripts=["cmd/launcher/main.go"],
    cmdclass={"build_py": BuildPackage, "build_scripts": BuildLauncher, "bdist_wheel": PlatformWheel},
)
