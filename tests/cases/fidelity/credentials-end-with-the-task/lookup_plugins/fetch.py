import urllib.error
import urllib.request

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kw):
        try:
            return [urllib.request.urlopen(terms[0]).read().decode()]
        except urllib.error.HTTPError as e:
            return ["HTTP %d" % e.code]
