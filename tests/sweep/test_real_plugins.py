"""Third-party plugins that keep state, used for real and compared with stock Ansible."""

import sqlite3

import pytest

from harness import collections_package, services
from harness.comparison import compare

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.ansible("2.22"),
    pytest.mark.beside(services.NAME, *services.PACKAGES),
]


def test_ara_records_as_on_stock(project):
    ara = project.ansible.site_packages / "ara/plugins"
    project.env.update({f"ANSIBLE_{kind.upper()}_PLUGINS": str(ara / kind) for kind in ("callback", "action")})
    # A fork shares the callback's connection, so on stock too a second host's request collides with a report.
    project.hosts("h1")
    project.tasks("""
    - {name: before, debug: }
    - {name: record, ara_record: {key: "seen-{{ inventory_hostname }}", value: "yes"}, register: noted}
    - {name: after, assert: {that: "noted.key == 'seen-' ~ inventory_hostname"}}
    """)

    runs = [project.run(guard=guard, timeout=200) for guard in (None, "callback")]

    assert runs[1].rc == 0 and runs[1].recap == runs[0].recap
    assert project.forked_for() == {"record": "action ara_record"}
    with sqlite3.connect(project.dir / "home/.ara/server/ansible.sqlite") as database:
        for table, rows in (("records", 1), ("results", 3)):
            counts = database.execute(f"select count(*) from {table} group by playbook_id").fetchall()
            assert counts == [(rows,)] * 2


def test_community_crypto(project):
    collections_package.lend_to(project)
    project.hosts("h1", "h2")
    project.tasks("""
    - {community.crypto.openssl_privatekey_pipe: {size: 2048}, register: key, no_log: true}
    - community.crypto.openssl_csr_pipe: {privatekey_content: "{{ key.privatekey }}", common_name: "{{ inventory_hostname }}"}
      register: request
      no_log: true
    - debug:
        msg:
          - "{{ (request.csr | community.crypto.openssl_csr_info).subject }}"
          - "{{ (key.privatekey | community.crypto.openssl_privatekey_info).public_data.size }}"
    """)  # noqa: E501
    assert compare(project, modes=["auto"])[0]["status"] == 0


def test_amazon_aws_against_moto(project):
    inventories = services.start_aws(project)
    project.hosts("h1")
    project.tasks("""
    - {name: lookup, debug: {msg: "{{ lookup('amazon.aws.ssm_parameter', 'colour') }}"}}
    - {name: inventory, debug: {var: hostvars.web.ec2_launch_time.year}}
    - {name: module, amazon.aws.ec2_instance_info: , register: found, no_log: true}
    - assert: {that: found.instances | length == 1}
    """)

    observed, tasks = compare(project, *inventories, "--limit", "h1", modes=["auto"])

    assert observed["status"] == 0
    assert [task["name"] for task in tasks if task["watched"]] == ["lookup"]
