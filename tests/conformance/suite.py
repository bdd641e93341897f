"""The upstream source distribution, and which of its targets we run."""

import re
import subprocess
import tarfile

from harness.environments import CACHE, PYTHONS, Ansible, locked, requirement, virtualenv

# These need a network, or change the machine that runs them.
EXCLUDED_ALIASES = re.compile(
    r"(?m)^(destructive|disabled|unstable|unsupported|hidden|packaging|cloud/"
    r"|needs/(httptester|privileged|root|ssh|target/setup_test_user))"
)
# These run no play: they test packaging, other tools or the test runner itself.
EXCLUDED_NAMES = re.compile(r"ansible-(test|galaxy|doc|runner)|packaging_|egg-info|args$|run_modules$")
# Targets install these with pip, which has no index inside the namespace.
TEST_PACKAGES = ["pexpect==4.9.0", "passlib==1.7.4", "setuptools<80", "tomli", "tomli-w"]
# Releases that targets ask for, which may have replaced one of those.
SPARE_PACKAGES = ["pexpect==4.8.0", "pexpect==4.9.0", "toml", "toml<0.10.0", "tomli", "tomli-w"]
# Later ones print a deprecation warning, and some targets compare standard error.
CRYPTOGRAPHY = "cryptography<47"


class Suite:
    def __init__(self, version):
        self.folder = CACHE / "conformance" / version
        self.ansible = Ansible(version, CACHE / "ansible" / f"{version}-conformance")
        virtualenv(self.ansible.prefix, PYTHONS[version], [requirement(version), "h2", CRYPTOGRAPHY, *TEST_PACKAGES])
        with locked(f"conformance-{version}"):
            self.source = self._unpacked() or self._download()
            self.wheels = self.folder / "wheels"
            if not self.wheels.exists():
                self._collect_wheels()

    def _unpacked(self):
        return next((file.parent for file in self.folder.glob("ansible*/PKG-INFO")), None)

    def _download(self):
        download = ["download", "-q", "--no-deps", "--no-binary", "ansible-core", "--dest", self.folder]
        subprocess.run([self.ansible.python, "-m", "pip", *download, requirement(self.ansible.version)], check=True)
        with tarfile.open(next(self.folder.glob("*.tar.gz"))) as archive:
            archive.extractall(self.folder, filter="tar")
        return self._unpacked()

    def _collect_wheels(self):
        partial = self.wheels.with_suffix(".partial")
        for package in SPARE_PACKAGES:
            subprocess.run([self.ansible.python, "-m", "pip", "wheel", "-q", "-w", partial, package], check=True)
        partial.rename(self.wheels)

    def targets(self):
        aliases = {
            file.parent.name: file.read_text() for file in self.source.glob("test/integration/targets/*/aliases")
        }
        return sorted(
            name
            for name, text in aliases.items()
            if "context/controller" in text and not EXCLUDED_ALIASES.search(text) and not EXCLUDED_NAMES.match(name)
        )

    def command(self, target):
        stub = self.source / "test/lib/ansible_test/_util/target/cli/ansible_test_cli_stub.py"
        return [self.ansible.python, stub, "integration", "--local", "--color", "no", target]
