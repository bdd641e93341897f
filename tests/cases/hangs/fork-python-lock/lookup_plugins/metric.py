import os
import sys

from ansible.plugins.lookup import LookupBase

sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "lib"))
import metrics_client


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [metrics_client.read(term) for term in terms]
