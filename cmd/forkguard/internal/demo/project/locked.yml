- name: A lock is held at the fork
  hosts: web
  gather_facts: false
  tasks:
    - name: Log the start
      debug:
        msg: "{{ lookup('audit') }}"

    - name: Deploy it
      debug:
        msg: deployed
