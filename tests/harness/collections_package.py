"""The `ansible` package, with its real collections. It is large, so one environment serves every test of them."""

import pytest

from harness import environment

_VERSION, _NAME = "2.22", "collections"
_PACKAGES = ["--no-compile", "ansible==15.1.0", "jmespath", "jsonschema", "netaddr", "redis", "xmltodict"]
ENVIRONMENT = _NAME, _PACKAGES


def beside(test):
    return pytest.mark.ansible(_VERSION)(pytest.mark.beside(_NAME, *_PACKAGES)(test))


def lend_to(project):
    """For a project whose Ansible has other packages beside it."""
    project.env["ANSIBLE_COLLECTIONS_PATH"] = str(environment(_VERSION, _NAME, _PACKAGES).site_packages)
