- hosts: all
  gather_facts: false
  tasks:
    - command: git clone http://127.0.0.1:8080/private.git
