"""What runs in Ansible's controller process."""
