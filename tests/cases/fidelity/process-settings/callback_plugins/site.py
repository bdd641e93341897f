import logging
import os
import socket
import ssl
import time

from ansible.plugins.callback import CallbackBase

ssl._create_default_https_context = ssl._create_unverified_context
socket.setdefaulttimeout(20)
os.environ["TZ"] = "JST-9"
time.tzset()
logging.getLogger("audit").addHandler(logging.FileHandler("audit.log"))
logging.getLogger("audit").setLevel("INFO")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "site"
