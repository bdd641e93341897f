"""Under the tools that run Ansible or listen to it, a fault is an ordinary failure and standard output stays theirs."""

import json
from xml.etree import ElementTree

import pytest

from harness import collections_package

TOOLS = ["ansible-runner==2.4.3", "molecule==26.11.0", "ara[server]==1.8.0"]
# The survivors wait for a notice, so that it has its chance to spoil standard output.
FAULT = """
    - fault: {mode: kill, delay: 0}
    - raw: until grep -rq 'kind":"waiting' "$XDG_STATE_HOME"; do sleep 0.1; done
      vars: {forkguard_notice_after: 0.5}
"""

pytestmark = pytest.mark.slow


def beside_tools(test):
    return pytest.mark.ansible("2.21")(pytest.mark.beside("tools", *TOOLS)(test))


def assert_h2_died(results):
    """Each result is a host, whether it failed, and its fields."""
    [(host, fields)] = [(host, fields) for host, failed, fields in results if failed]
    assert host == "h2" and fields["msg"].startswith("worker-died") and fields["forkguard"]["kind"] == "worker-died"
    assert sorted(host for host, failed, _ in results if not failed) == ["h1", "h1", "h3", "h3"]


def runner_job(project):
    """A private data directory whose project enables forkguard, as an AWX project would."""
    project.write("job/project/play.yml", project.tasks(FAULT).read_text())
    project.write("job/inventory/hosts", (project.dir / "inventory").read_text())
    assert project.forkguard("enable", cwd=project.write("job/project/ansible.cfg", "").parent).rc == 0


def runner_results(events):
    ends = [event for event in events if event.get("event") in ("runner_on_ok", "runner_on_failed")]
    return [(e["event_data"]["host"], e["event"] == "runner_on_failed", e["event_data"]["res"]) for e in ends]


def stored_events(folder):
    return [json.loads(file.read_text()) for file in folder.glob("**/job_events/*.json")]


@beside_tools
@pytest.mark.parametrize("guard", [None, "run"])
def test_ansible_runner(project, guard):
    runner_job(project)
    if guard:
        (project.dir / "job/project/ansible.cfg").unlink()
    run = project.run("ansible-runner", "run", "job", "-p", "play.yml", guard=guard)
    assert run.rc == 2 and "no Ansible" not in run.stderr
    assert_h2_died(runner_results(stored_events(project.dir / "job")))


@beside_tools
def test_transmit_worker_process(project):
    runner_job(project)
    (project.dir / "received").mkdir()
    pipeline = """ansible-runner transmit job -p play.yml | ansible-runner worker --private-data-dir remote-job |
                  tee stream | ansible-runner process received"""
    project.run("sh", "-c", pipeline, guard=None)
    assert_h2_died(runner_results(stored_events(project.dir / "received")))
    stream = (project.dir / "stream").read_text().splitlines()
    assert "forkguard: waiting" in "".join(stream)
    assert all(json.loads(line) for line in stream if "forkguard: waiting" in line)


@beside_tools
@pytest.mark.parametrize("guard", [None, "run"])
def test_molecule_default_driver(project, guard):
    config = {} if guard else {"cfg": {"defaults": {"callbacks_enabled": "forkguard.core.guard"}}}
    arguments = {"ansible_playbook": [f"--inventory={project.dir}/inventory"]}
    scenario = {
        "ansible": {**config, "executor": {"args": arguments}},
        "scenario": {"test_sequence": ["converge"]},
        "prerun": False,
    }
    project.write("molecule/default/molecule.yml", json.dumps(scenario))
    project.write("molecule/default/converge.yml", project.tasks(FAULT).read_text())
    run = project.run("molecule", "test", guard=guard, env={"NO_COLOR": "1"}, timeout=120)
    assert run.rc != 0 and "worker-died" in run.output
    assert {host: counts["failed"] for host, counts in run.recap.items()} == {"h1": 0, "h2": 1, "h3": 0}


@beside_tools
def test_ara(project, ansible):
    project.tasks(FAULT)
    env = {"ANSIBLE_CALLBACK_PLUGINS": ansible.site_packages / "ara/plugins/callback", "ARA_TIME_ZONE": "UTC"}
    assert project.run(guard="callback", env=env, timeout=120).rc == 2
    listed = project.run("ara", "result", "list", "-f", "json", "--resolve", "--long", guard=None, env=env).json()
    [failed] = [result for result in listed if result["status"] == "failed"]
    shown = project.run("ara", "result", "show", failed["id"], "--with-content", "-f", "json", guard=None, env=env)
    assert len(listed) == 5 and "h2" in failed["host"]
    assert shown.json()["content"]["forkguard"]["kind"] == "worker-died"


def assert_json_callback(project, name):
    project.tasks(FAULT)
    run = project.run(guard="callback", env={"ANSIBLE_STDOUT_CALLBACK": name})
    [play] = run.json()["plays"]
    assert_h2_died([(host, r.get("failed"), r) for task in play["tasks"] for host, r in task["hosts"].items()])
    assert run.rc == 2 and "forkguard: waiting" in run.stderr


@collections_package.beside
def test_json_callback(project):
    assert_json_callback(project, "ansible.posix.json")


@pytest.mark.ansible("2.9")
def test_json_callback_of_old(project):
    assert_json_callback(project, "json")


@pytest.mark.ansible(since="2.12")
def test_junit_callback(project):
    project.tasks(FAULT)
    env = {"ANSIBLE_CALLBACKS_ENABLED": "junit,forkguard.core.guard", "JUNIT_OUTPUT_DIR": project.dir / "junit"}
    assert project.run(guard=None, env=env).rc == 2
    [file] = (project.dir / "junit").iterdir()
    cases = list(ElementTree.parse(file).iter("testcase"))
    [(name, trouble)] = [
        (case.get("name"), part) for case in cases for part in case if part.tag in ("failure", "error")
    ]
    assert len(cases) == 5 and name.startswith("[h2]") and "worker-died" in trouble.get("message") + trouble.text
