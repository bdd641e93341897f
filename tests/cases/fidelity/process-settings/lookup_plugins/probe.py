import logging
import socket
import ssl

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kw):
        logging.getLogger("audit").info("secret read")
        return [
            "verify=%s timeout=%s" % (ssl._create_default_https_context().check_hostname, socket.getdefaulttimeout())
        ]
