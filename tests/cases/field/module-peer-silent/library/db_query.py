#!/usr/bin/python
import socket

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({})
server = socket.socket()  # the kernel takes the connection, and nobody answers
server.bind(("127.0.0.1", 0))
server.listen(1)
connection = socket.create_connection(server.getsockname())
connection.sendall(b"SELECT 1")
module.exit_json(rows=len(connection.recv(100)))
