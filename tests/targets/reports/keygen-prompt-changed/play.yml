- hosts: all
  gather_facts: false
  tasks:
    - make_key:
