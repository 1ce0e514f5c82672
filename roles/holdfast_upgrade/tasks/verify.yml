---
- name: Make sure that kubeadm's configuration, the control plane and the kubelets agree
  version_skew:
    state: reached
    version: "{{ holdfast_upgrade_version }}"
    nodes: "{{ holdfast_upgrade_hosts | map(attribute='holdfast_host.node_name') | list }}"
    kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
    timeout: "{{ holdfast_pod_timeout }}"
  delegate_to: "{{ holdfast_master }}"
  run_once: true # noqa: run-once[task] (it reads the whole cluster)
  register: holdfast_upgrade_versions

- name: Make sure that they work
  wait_for_api:
    kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
    nodes: "{{ holdfast_upgrade_hosts | map(attribute='holdfast_host.node_name') | list }}"
    pods: "{{ holdfast_upgrade_masters | map(attribute='holdfast_host.pods') | flatten }}"
    timeout: "{{ holdfast_pod_timeout }}"
  delegate_to: "{{ holdfast_master }}"
  run_once: true # noqa: run-once[task] (the same)

- name: Report
  ansible.builtin.debug:
    msg: "{{ holdfast_upgrade_versions.msg }}"
  run_once: true # noqa: run-once[task] (the same)
