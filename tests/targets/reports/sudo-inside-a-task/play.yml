- hosts: all
  gather_facts: false
  tasks:
    - shell: sudo true; true
