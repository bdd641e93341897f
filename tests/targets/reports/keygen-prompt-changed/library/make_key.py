#!/usr/bin/python
import os
import pty
import select
import subprocess

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({})
ours, theirs = pty.openpty()
command = ["ssh-keygen", "-t", "ed25519", "-f", "key"]
keygen = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
while keygen.poll() is None:
    if select.select([ours], [], [], 1)[0] and b"words of another version" in os.read(ours, 1024):
        os.write(ours, b"a long phrase\r")
module.exit_json()
