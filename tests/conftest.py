"""Options, version selection and fixtures shared by the end-to-end tests; see docs/testing.md."""

import contextlib
import fcntl
import signal

import pytest

from harness import Project, Sshd, environments, rotation
from harness.environments import release


def pytest_addoption(parser):
    parser.addoption(
        "--ansible", default=environments.NEWEST, help="versions to test: a list such as 2.9,2.21, or eras, or all"
    )
    parser.addoption(
        "--rotate",
        type=int,
        default=1,
        metavar="N",
        help="run only one in N of each test's older versions and other parameters, which the commit picks",
    )
    parser.addoption("--python", metavar="X.Y", help="run Ansible on this Python, not on its usual one")
    parser.addoption("--no-build", action="store_true", help="use the Go binary as it was last built")


def chosen_versions(config):
    option = config.getoption("ansible")
    versions = {"all": environments.SUPPORTED, "eras": environments.ERAS}.get(option) or option.split(",")
    if unknown := set(versions) - set(environments.PYTHONS):
        raise pytest.UsageError(f"--ansible: no such version: {', '.join(sorted(unknown))}")
    return sorted(versions, key=release)


def pytest_sessionstart(session):
    """Prepare in the main process, where no test's time limit is running."""
    config = session.config
    if hasattr(config, "workerinput") or config.getoption("collectonly"):
        return
    for version in chosen_versions(config):
        environments.environment(version, python=config.getoption("python"))
    if not config.getoption("no_build"):
        environments.build_binary()


def pytest_generate_tests(metafunc):
    if "ansible" not in metafunc.fixturenames:
        return
    versions = chosen_versions(metafunc.config)
    if mark := metafunc.definition.get_closest_marker("ansible"):
        since = mark.kwargs.get("since", environments.SUPPORTED[0])
        until = mark.kwargs.get("until", environments.NEWEST)
        fitting = [version for version in versions if release(since) <= release(version) <= release(until)]
        nearest = since if release(versions[-1]) < release(since) else until
        versions = list(mark.args) or fitting or [nearest]
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "once" in marks or ("thorough" in marks and metafunc.config.getoption("ansible") == "eras"):
        versions = versions[-1:]
    metafunc.parametrize("ansible", versions, indirect=True)


def pytest_configure(config):
    # A shell starts a background job, which these tests may be, with Ctrl-C ignored, and every run would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Each xdist process collects for itself, and all must agree even if a commit is made meanwhile.
    config.commit = config.workerinput["commit"] if hasattr(config, "workerinput") else rotation.commit()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["commit"] = node.config.commit


def fits(item):
    mark = item.get_closest_marker("versions")
    if mark is None:
        return True
    version = item.callspec.params["ansible"]
    return release(mark.kwargs.get("since", version)) <= release(version) <= release(mark.kwargs.get("until", version))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    def drop(unwanted):
        config.hook.pytest_deselected(items=list(unwanted))
        items[:] = [item for item in items if item not in unwanted]

    drop({item for item in items if not fits(item)})
    for item in filter(rotation.is_second_mode, items):
        item.add_marker("slow")
    variants = set(rotation.other_variants(items, config.commit))
    for item in variants:
        item.add_marker("ci")
    drop(set(rotation.out_of_turn(items, variants, config.commit, config.getoption("rotate"))))


@pytest.fixture(autouse=True)
def share_of_the_machine(request):
    """A test that is marked `alone` waits for those that are running, and no other starts until it has ended."""
    kind = fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH
    with contextlib.ExitStack() as held:
        with environments.locked("next-test"):
            held.enter_context(environments.locked("running-tests", kind))
        yield


@pytest.fixture
def ansible(request):
    beside, python = map(request.node.get_closest_marker, ("beside", "python"))
    name, *packages = beside.args if beside else [None]
    python = python.args[0] if python else request.config.getoption("python")
    return environments.environment(request.param, name, packages, python)


@pytest.fixture(params=rotation.MODES)
def mode(request):
    return request.param


@pytest.fixture
def project(ansible):
    project = Project(ansible)
    yield project
    left = project.close()
    assert not left, "processes outlived their run:\n" + "\n".join(left)


@pytest.fixture
def sshd(project):
    server = Sshd(project)
    yield server
    server.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "project" in item.funcargs:
        report.sections.append(("commands", item.funcargs["project"].transcript()))
    return report
