"""The `ansible` package, with its real collections. It is large, so one environment serves every test of them."""

import pytest


def beside(test):
    packages = ["--no-compile", "ansible==15.1.0", "jmespath", "jsonschema", "netaddr", "redis", "xmltodict"]
    return pytest.mark.ansible("2.22")(pytest.mark.beside("collections", *packages)(test))
