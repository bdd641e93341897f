- hosts: targets
  gather_facts: false
  tasks:
    - name: Let the controller finish its {{ 'own' | lower }} imports, those of its filters too
      debug:
        msg: ready

    - name: Call a native library
      debug:
        msg: "{{ lookup('native') }}"

    - name: Carry on
      debug:
        msg: "{{ inventory_hostname }} reached the end"
