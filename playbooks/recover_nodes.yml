---
# ansible-playbook -i HOSTS recover_nodes.yml [-e holdfast_hosts=NODE]
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: nodes

- name: Recover nodes whose certificates are gone
  hosts: "{{ holdfast_hosts | default('nodes') }}"
  become: true
  gather_facts: false
  roles:
    - holdfast_recover
