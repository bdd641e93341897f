"""Writes through the audit library, which takes its lock."""

import os
import sys

from ansible.plugins.lookup import LookupBase

sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        import audit_log

        return [audit_log.write()]
