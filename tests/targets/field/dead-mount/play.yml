- hosts: all
  gather_facts: false
  tasks:
    - command: df /mnt/archive
