- hosts: all
  gather_facts: false
  become: true
  tasks:
    - command: apt-get remove old
