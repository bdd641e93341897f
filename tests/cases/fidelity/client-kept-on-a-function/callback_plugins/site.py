import recorder
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "site"

    def v2_playbook_on_start(self, playbook):
        recorder.current.client = lambda: "the client answered"
