- hosts: all
  gather_facts: false
  become: true
  tasks:
    - command: pkg-get /mnt/packages.db
