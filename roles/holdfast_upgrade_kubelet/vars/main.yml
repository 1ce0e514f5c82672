---
# A relative path means what it does in the shell that started Ansible.
holdfast_upgrade_kubelet_file: "{{ holdfast_upgrade_kubelet_tasks | expanduser | realpath }}"
# kubeadm needs the kubelet, the API and the manifests, and any script may call it.
holdfast_upgrade_kubelet_stops: >-
  {{ not (holdfast_host.has_kubeadm or 'kubeadm ' in holdfast_upgrade_kubelet_command)
  if holdfast_upgrade_kubelet_stop_pods == 'auto' else holdfast_upgrade_kubelet_stop_pods | bool }}
holdfast_upgrade_kubelet_node:
  node: "{{ holdfast_host.node_name }}"
  kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
  owner: upgrade_kubelet.yml
