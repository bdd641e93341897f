- hosts: all
  gather_facts: false
  tasks:
    - command: git clone ssh://127.0.0.1/app.git
