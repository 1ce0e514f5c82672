---
# One run of the module on this host. The caller gives its state, and any images, in holdfast_upgrade_step.
- name: Bring the upgrade to the state {{ holdfast_upgrade_step.state }}
  kubeadm_upgrade:
    state: "{{ holdfast_upgrade_step.state }}"
    version: "{{ holdfast_upgrade_version }}"
    kubeadm_args: >-
      {{ holdfast_upgrade_kubeadm_args if holdfast_upgrade_kubeadm_args is string
      else holdfast_upgrade_kubeadm_args | map('quote') | join(' ') }}
    images: "{{ holdfast_upgrade_step.images | default([]) }}"
    snapshot: "{{ holdfast_upgrade_snapshot | default(omit) }}"
    force: "{{ holdfast_upgrade_force }}"
    preflight: "{{ holdfast_pod_preflight }}"
    auth_file: "{{ holdfast_upgrade_auth_file }}"
    timeout: "{{ holdfast_upgrade_timeout }}"
    pull_timeout: "{{ holdfast_pull_timeout }}"
    layout: "{{ holdfast_layout }}"
    kubeconfig: "{{ holdfast_kubeconfig }}"
    manifest_dir: "{{ holdfast_manifest_dir }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint }}"
    node_name: "{{ holdfast_node_name }}"
    kubelet_unit: "{{ holdfast_kubelet_unit }}"
    cert_dir: "{{ holdfast_cert_dir }}"
    node_kubeconfig: "{{ holdfast_node_kubeconfig }}"
    bootstrap_kubeconfig: "{{ holdfast_bootstrap_kubeconfig }}"
  register: holdfast_upgrade_result
