---
- name: Converge
  import_playbook: ../../../playbooks/recover_nodes.yml
