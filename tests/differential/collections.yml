- hosts: all
  gather_facts: false
  vars:
    out: "{{ playbook_dir }}/out/{{ inventory_hostname }}"
    servers:
      - {name: web10, address: 192.0.2.10/24, ports: {http: 80}}
      - {name: web9, address: "2001:db8::9/64", ports: {https: 443}}
  tasks:
    - ansible.builtin.file: {path: "{{ out }}/source", state: directory}

    - name: Modules of community.general
      community.general.ini_file: {path: "{{ out }}/source/app.ini", section: main, option: "{{ item }}", value: "1"}
      loop: [first, second, first]

    - name: Its filters, tests and lookups
      ansible.builtin.debug:
        msg:
          - "{{ servers | community.general.json_query('[].name') | community.general.version_sort }}"
          - "{{ servers | community.general.groupby_as_dict('name') }}"
          - "{{ 'community.general.ini_file' is community.general.a_module }}"
          - "{{ query('community.general.cartesian', [1, 2], [inventory_hostname]) }}"
          - "{{ lookup('community.general.collection_version', 'ansible.posix') }}"
          - "{{ lookup('community.general.merge_variables', '^servers$') }}"

    - name: A module of ansible.posix
      ansible.posix.sysctl: {name: vm.swappiness, value: "5", sysctl_file: "{{ out }}/sysctl.conf", reload: false}

    - name: Another, which fails
      ansible.posix.mount: {path: "{{ out }}/mount", state: present, fstab: "{{ out }}/fstab"}
      ignore_errors: true

    - name: Actions of ansible.utils
      ansible.builtin.set_fact: {site: {servers: "{{ servers }}"}}
    - ansible.utils.update_fact:
        updates: [{path: "site.servers[0].ports.http", value: 8080}]
      register: updated
    - ansible.utils.fact_diff: {before: "{{ site }}", after: "{{ updated.site }}"}
    - ansible.utils.validate:
        data: "{{ site }}"
        criteria: [{type: object, required: [servers]}]
        engine: ansible.utils.jsonschema

    - name: Its filters, tests and lookups
      ansible.builtin.debug:
        msg:
          - "{{ item.address | ansible.utils.ipaddr('network') }}"
          - "{{ item.address is ansible.utils.ipv4 }}"
          - "{{ lookup('ansible.utils.to_paths', item) }}"
      loop: "{{ site.servers }}"
