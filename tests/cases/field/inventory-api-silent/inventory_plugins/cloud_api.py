"""Lists machines from an API, with no timeout."""

import http.client
import socket

from ansible.plugins.inventory import BaseInventoryPlugin


class InventoryModule(BaseInventoryPlugin):
    NAME = "cloud_api"

    def parse(self, inventory, loader, path, cache=True):
        silent = socket.socket()  # the kernel takes the connection, and nobody answers
        silent.bind(("127.0.0.1", 0))
        silent.listen(1)
        api = http.client.HTTPConnection(*silent.getsockname())
        api.request("GET", "/machines")
        api.getresponse()
