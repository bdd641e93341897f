- name: A worker is killed
  hosts: web
  gather_facts: false
  tasks:
    - name: Build the release
      debug:
        msg: "{{ lookup('build') }}"

    - name: Deploy it
      debug:
        msg: deployed
