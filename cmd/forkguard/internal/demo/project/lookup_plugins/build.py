"""Has web2's worker killed, as the kernel does when memory runs out."""

import os
import signal

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        if variables["inventory_hostname"] == "web2":
            os.kill(os.getpid(), signal.SIGKILL)
        return ["built"]
