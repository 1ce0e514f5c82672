---
# ansible-playbook -i HOSTS upgrade_kubelet.yml -e holdfast_upgrade_kubelet_tasks=FILE
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: nodes

- name: Upgrade the kubelets one at a time
  hosts: "{{ holdfast_hosts | default('nodes') }}"
  # A batch in which every host fails ends the play, so the first failure halts it.
  serial: 1
  become: true
  gather_facts: false
  roles:
    - holdfast_upgrade_kubelet
