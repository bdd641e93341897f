- hosts: all
  gather_facts: false
  tasks:
    - shell: timeout 600 bash -ic true; true
