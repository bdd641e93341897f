"""Everything that differs between versions of Ansible, Python and Mitogen."""
