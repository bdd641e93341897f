"""Mitogen, set up as its manual says."""

PACKAGE = "mitogen==0.3.54"


def use_mitogen(project):
    project.env["ANSIBLE_STRATEGY_PLUGINS"] = str(project.ansible.site_packages / "ansible_mitogen/plugins/strategy")
    project.env["ANSIBLE_STRATEGY"] = "mitogen_linear"
