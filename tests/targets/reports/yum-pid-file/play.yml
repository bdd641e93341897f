- hosts: all
  gather_facts: false
  become: true
  tasks:
    - command: yum install -y httpd
