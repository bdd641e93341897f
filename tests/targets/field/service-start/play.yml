- hosts: all
  gather_facts: false
  become: true
  tasks:
    - command: systemctl start node-agent
