"""What third-party plugins leave in the controller is carried to spawned workers, or the task is watched."""

import pytest

CALLBACK = """
import helper
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"

    def v2_runner_on_start(self, host, task):
        helper.on_start(host.name)
"""
LOOKUP = """
import helper
from ansible.plugins.lookup import LookupBase

class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [helper.read()]
"""
HELPERS = {
    "global": """
        HOST = None
        def on_start(host):
            global HOST
            HOST = host
        def read():
            return HOST
    """,
    "class attribute": """
        class Journal:
            hosts = []
        def on_start(host):
            Journal.hosts.append(host)
        def read(hosts=Journal.hosts):
            return hosts[-1]
    """,
    "instance with a held lock, a thread and a context": """
        import queue, ssl, threading
        UNSET = object()
        class Client:
            def __init__(self):
                self.lock, self.queue = threading.Lock(), queue.Queue()
                self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        CLIENT = Client()
        def on_start(host):
            CLIENT.host, CLIENT.thread = host, threading.current_thread()
            CLIENT.lock.acquire(False)
        def read(default=UNSET):
            with CLIENT.lock:
                return CLIENT.host if default is UNSET else "the sentinel was replaced"
    """,
    "a constant of Ansible's": """
        from ansible.plugins.action import ActionBase
        ActionBase.SITE = "set"
        HOSTS = {}
        def on_start(host):
            HOSTS["last"] = host
        def read():
            return HOSTS["last"]
    """,
}
UNCARRIED = {
    "patched": """
        from ansible.plugins.lookup import LookupBase
        def on_start(host):
            LookupBase.host = staticmethod(lambda: host)
        def read():
            return LookupBase.host()
    """,
    "cannot be copied": """
        HOSTS = None
        def on_start(host):
            global HOSTS
            HOSTS = (name for name in [host])
        def read():
            return next(HOSTS)
    """,
}


def use(project, helper):
    project.write("lib/helper.py", helper)
    project.write("callback_plugins/tell.py", CALLBACK)
    project.write("lookup_plugins/told.py", LOOKUP)
    project.env["PYTHONPATH"] = str(project.dir / "lib")
    project.tasks("""- assert: {that: "lookup('told') == inventory_hostname"}\n""" * 2)


@pytest.mark.parametrize("name", HELPERS)
def test_data_is_carried(project, name):
    use(project, HELPERS[name])
    assert project.run(mode="spawn").rc == 0


@pytest.mark.parametrize("reason", UNCARRIED)
def test_what_cannot_be_carried_is_watched_and_said_once(project, reason):
    use(project, UNCARRIED[reason])
    run = project.run()
    assert run.rc == 0
    assert run.stderr.count(reason) == 1 and "helper.py" in run.stderr
    assert all(task["watched"] for task in project.recorded_tasks())

    forced = project.run(mode="spawn")
    assert forced.rc == 1 and reason in forced.stderr.replace("\n", " ") and "ok: [" not in forced.stdout


def test_a_variable_that_cannot_be_pickled_is_watched(project):
    project.write(
        "vars_plugins/handle.py",
        """
        from ansible.plugins.vars import BaseVarsPlugin

        class Handle(dict):
            pass

        class VarsModule(BaseVarsPlugin):
            def get_vars(self, loader, path, entities):
                return {"handles": [Handle(open=True)]}
        """,
    )
    project.tasks("- debug: {msg: hello}")
    run = project.run()
    assert run.rc == 0 and "Handle" in run.stderr
    assert all(task["watched"] for task in project.recorded_tasks())


def test_a_plugin_whose_import_starts_a_thread_is_kept_out_of_the_template(project):
    project.write(
        "action_plugins/busy.py",
        """
        import os, threading
        from ansible.plugins.action import ActionBase

        threading.Thread(target=threading.Event().wait, daemon=True).start()

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                with open("/proc/self/stat") as stat:
                    template = stat.read().split()[3]
                return {"threads": len(os.listdir("/proc/%s/task" % template))}
        """,
    )
    project.tasks("- busy:\n" * 2 + "- busy:\n  register: seen\n  failed_when: seen.threads != 1\n")
    run = project.run(mode="spawn")
    assert run.rc == 0 and "forkguard" not in run.stderr


def test_a_plugins_own_fork_can_read_hostvars(project):
    project.write(
        "action_plugins/pool.py",
        """
        import os
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                children = []
                for host in ("h1", "h2", "h3"):
                    children.append(os.fork())
                    if not children[-1]:
                        os._exit(task_vars["hostvars"][host]["mine"] != host)
                return {"failed": any(os.waitpid(child, 0)[1] for child in children)}
        """,
    )
    project.tasks('- set_fact: {mine: "{{ inventory_hostname }}"}\n- pool:\n')
    assert project.run(mode="spawn").rc == 0


@pytest.mark.parametrize("kind", ["filter", "test"])
def test_data_in_a_file_of_filters_or_tests_is_carried(project, kind):
    project.write(
        f"{kind}_plugins/memory.py",
        f"""
        SEEN = []

        def seen(value):
            SEEN.append(value)
            return len(SEEN) > 1

        class {kind.title()}Module:
            def {kind}s(self):
                return {{"seen": seen}}
        """,
    )
    call = "1 | seen" if kind == "filter" else "1 is seen"
    # The controller evaluates a play's name.
    project.tasks(f'- assert: {{that: "{call}"}}', name=f"{{{{ {call} }}}}")

    assert project.run(guard=None).rc == 0
    assert project.run(mode="spawn").rc == 0
