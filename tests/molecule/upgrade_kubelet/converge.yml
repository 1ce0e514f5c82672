---
- name: Converge
  import_playbook: ../../../playbooks/upgrade_kubelet.yml
  vars:
    holdfast_upgrade_kubelet_tasks: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}/tasks/upgrade.yml"
    holdfast_upgrade_kubelet_check: "grep -x 'maxPods: 77' /var/lib/kubelet/config.yaml"
