---
# ansible-playbook -i HOSTS join_nodes.yml [-e holdfast_hosts=new_nodes]
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: nodes

- name: Join the nodes
  hosts: "{{ holdfast_hosts | default('nodes') }}"
  become: true
  gather_facts: false
  roles:
    - holdfast_join
