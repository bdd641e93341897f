"""Third-party plugins that keep state, used for real and compared with stock Ansible."""

import socket
import sqlite3

import pytest

from harness import collections_package, wait_for
from harness.comparison import compare
from harness.sshd import free_port

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.ansible("2.22"),
    pytest.mark.beside("services", "--no-compile", "ara[server]", "boto3", "moto[s3,ec2,ssm]", "flask", "flask-cors"),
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
    collections_package.lend_to(project)
    port = free_port()
    project.start("moto_server", "-H", "127.0.0.1", "-p", port, guard=None)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listens, "moto", 120)
    project.env.update(
        dict.fromkeys(("AWS_URL", "AWS_ENDPOINT_URL"), f"http://127.0.0.1:{port}"),
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_REGION="us-east-1",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
    )
    fill = """
        import boto3
        boto3.client("ssm").put_parameter(Name="colour", Value="green", Type="String")
        ec2 = boto3.client("ec2")
        tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": "web"}]}]
        ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1, TagSpecifications=tags)
    """
    assert project.run(project.ansible.python, project.write("fill.py", fill), guard=None, timeout=120).rc == 0
    project.write("fleet.aws_ec2.yml", "{plugin: amazon.aws.aws_ec2, regions: [us-east-1], hostnames: ['tag:Name']}")
    project.hosts("h1")
    project.tasks("""
    - {name: lookup, debug: {msg: "{{ lookup('amazon.aws.ssm_parameter', 'colour') }}"}}
    - {name: inventory, debug: {var: hostvars.web.ec2_launch_time.year}}
    - {name: module, amazon.aws.ec2_instance_info: , register: found, no_log: true}
    - assert: {that: found.instances | length == 1}
    """)

    observed, tasks = compare(project, "-i", "inventory", "-i", "fleet.aws_ec2.yml", "--limit", "h1", modes=["auto"])

    assert observed["status"] == 0
    assert [task["name"] for task in tasks if task["watched"]] == ["lookup"]
