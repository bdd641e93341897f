import functools
import uuid

from ansible.plugins.vars import BaseVarsPlugin


@functools.lru_cache(maxsize=None)
def token():
    return uuid.uuid4().hex[:8]  # stands for one call to a secrets service


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        return {"join_token": token()}
