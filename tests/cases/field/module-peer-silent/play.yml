- hosts: targets
  gather_facts: false
  tasks:
    - name: Read the replica state
      db_query:
      when: inventory_hostname == 'victim'

    - name: Carry on
      debug:
        msg: "{{ inventory_hostname }} reached the end"
