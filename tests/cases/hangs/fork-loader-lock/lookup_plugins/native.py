import ctypes

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        # Part of glibc, and nothing else loads it.
        ctypes.CDLL("libBrokenLocale.so.1")
        return ["loaded"]
