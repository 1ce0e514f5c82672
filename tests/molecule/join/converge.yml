---
- name: Converge
  import_playbook: ../../../playbooks/join_nodes.yml
  vars:
    holdfast_join_bootstrap_src: /run/bootstrap.conf
