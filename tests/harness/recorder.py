"""A callback that writes down each event about a host, with its whole result, and each task's start."""

import json
import os

from ansible.plugins.callback import CallbackBase


def plain(value):
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, (bool, int, float)) else str(value)


def note(event, host, **details):
    with open(os.environ["EVENTS"], "a") as events:
        print(json.dumps(plain({"event": event, "host": host, **details}), sort_keys=True), file=events)


def about_result(event):
    def method(self, result, **options):
        task = result._task
        note(event, result._host.name, task=task.get_name(), action=task.action, result=result._result, **options)

    return method


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "recorder"

    v2_runner_on_ok = about_result("ok")
    v2_runner_on_failed = about_result("failed")
    v2_runner_on_skipped = about_result("skipped")
    v2_runner_on_unreachable = about_result("unreachable")
    v2_runner_item_on_ok = about_result("item ok")
    v2_runner_item_on_failed = about_result("item failed")
    v2_runner_item_on_skipped = about_result("item skipped")
    v2_runner_retry = about_result("retry")
    v2_on_file_diff = about_result("diff")

    def v2_runner_on_start(self, host, task):
        note("start", host.name, task=task.get_name())

    def v2_playbook_on_notify(self, handler, host):
        note("notify", host.name, task=handler.get_name())

    def v2_playbook_on_play_start(self, play):
        note("play", None, name=play.get_name())

    def v2_playbook_on_task_start(self, task, is_conditional):
        note("task", None, task=task.get_name())

    def v2_playbook_on_stats(self, stats):
        note("stats", None, custom=stats.custom)
