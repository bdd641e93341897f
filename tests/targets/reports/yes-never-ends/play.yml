- hosts: all
  gather_facts: false
  tasks:
    - shell: trap '' PIPE; while true; do echo y; done 2>/dev/null | head -n 1
