"""Writes small plugins into a project, from the few lines that matter."""

import textwrap


def _write(project, path, top, template, body):
    source = textwrap.dedent(top) + textwrap.dedent(template)
    return project.write(path, source.replace("BODY", textwrap.indent(textwrap.dedent(body).strip(), " " * 8).lstrip()))


def callback(project, top="", hook="v2_runner_on_start(self, host, task)", body="pass"):
    template = f"""
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"

        def {hook}:
            BODY
    """
    return _write(project, "callback_plugins/site.py", top, template, body)


def lookup(project, name, body, top="", folder="lookup_plugins"):
    template = """
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            BODY
    """
    return _write(project, f"{folder}/{name}.py", top, template, body)


def action(project, name, body, top=""):
    template = """
    from ansible.plugins.action import ActionBase

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            BODY
    """
    return _write(project, f"action_plugins/{name}.py", top, template, body)


def variables(project, name, body, top=""):
    template = """
    from ansible.plugins.vars import BaseVarsPlugin

    class VarsModule(BaseVarsPlugin):
        def get_vars(self, loader, path, entities, cache=True):
            BODY
    """
    return _write(project, f"vars_plugins/{name}.py", top, template, body)


def function(project, name, body, top="", kind="filter"):
    """A filter or test, whose argument is `value`."""
    template = f"""
    class {kind.title()}Module:
        def {kind}s(self):
            return {{"{name}": self.call}}

        def call(self, value):
            BODY
    """
    return _write(project, f"{kind}_plugins/{name}.py", top, template, body)


def library(project, name, source):
    project.env["PYTHONPATH"] = str(project.dir / "lib")
    return project.write(f"lib/{name}.py", source)
