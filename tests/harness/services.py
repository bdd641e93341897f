"""An environment with ARA and moto, which stands in for AWS on loopback."""

import socket

from harness import collections_package, wait_for
from harness.sshd import free_port

NAME = "services"
PACKAGES = ["--no-compile", "ara[server]", "boto3", "moto[s3,ec2,ssm]", "flask", "flask-cors"]
_FILL = """
    import boto3
    boto3.client("ssm").put_parameter(Name="colour", Value="green", Type="String")
    ec2 = boto3.client("ec2")
    tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": "web"}]}]
    ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1, TagSpecifications=tags)
"""


def start_aws(project):
    """With one parameter, `colour`, and one instance, `web`. Returns the arguments that add it to the inventory."""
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
    assert project.run(project.ansible.python, project.write("fill.py", _FILL), guard=None, timeout=120).rc == 0
    project.write("fleet.aws_ec2.yml", "{plugin: amazon.aws.aws_ec2, regions: [us-east-1], hostnames: ['tag:Name']}")
    return "-i", "inventory", "-i", "fleet.aws_ec2.yml"
