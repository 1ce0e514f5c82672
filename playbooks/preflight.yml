---
# ansible-playbook -i HOSTS preflight.yml
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: masters

- name: See whether the cluster is fit for maintenance
  hosts: "{{ holdfast_hosts | default('~(masters|etcd|nodes)$') }}"
  become: true
  gather_facts: false
  roles:
    - holdfast_preflight
