- hosts: all
  gather_facts: false
  become: true
  tasks:
    - command: apt-get install -y /mnt/loader.deb
