---
- name: Take an open port for a working API
  hosts: masters
  gather_facts: false
  tasks:
    - name: Watch the API's port
      ansible.builtin.wait_for:
        host: "{{ inventory_hostname }}"
        port: "{{ api_port }}"
        timeout: 4
