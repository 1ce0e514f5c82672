---
holdfast_upgrade_hosts: "{{ ansible_play_hosts | map('extract', hostvars) | list }}"
holdfast_upgrade_masters: "{{ holdfast_upgrade_hosts | selectattr('holdfast_host.is_master') | list }}"
holdfast_upgrade_node:
  node: "{{ holdfast_host.node_name }}"
  kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
  owner: upgrade_cluster.yml
