---
# ansible-playbook -i HOSTS wait_for_control_plane.yml
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: masters

- name: Wait for the control plane
  hosts: "{{ holdfast_hosts | default('masters') }}"
  become: true
  gather_facts: false
  roles:
    - holdfast_wait
