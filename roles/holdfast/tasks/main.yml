---
- name: Inspect the host
  node_info:
    layout: "{{ holdfast_layout }}"
    node_name: "{{ holdfast_node_name }}"
    kubeconfig: "{{ holdfast_kubeconfig }}"
    api_host: "{{ holdfast_api_host }}"
    api_port: "{{ holdfast_api_port }}"
    manifest_dir: "{{ holdfast_manifest_dir }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint }}"
    kubelet_unit: "{{ holdfast_kubelet_unit }}"
    cert_dir: "{{ holdfast_cert_dir }}"
    node_kubeconfig: "{{ holdfast_node_kubeconfig }}"
    bootstrap_kubeconfig: "{{ holdfast_bootstrap_kubeconfig }}"
  register: holdfast_node_info
  failed_when: holdfast_node_info.cause is defined

- name: Explain a module that did not start
  ansible.builtin.include_tasks: explain_no_start.yml
  vars:
    holdfast_no_start: "{{ holdfast_node_info }}"
  when: holdfast_node_info.holdfast_version is not defined

- name: Refuse an unknown layout
  ansible.builtin.fail:
    msg: This host has no layout that Holdfast knows. Set holdfast_layout, to kubeadm for example.
  when: not holdfast_node_info.layout and holdfast_node_info.components | length == 0

# These components are the static pods. An etcd that systemd runs stays in holdfast_node_info.
- name: Note what was found
  ansible.builtin.set_fact:
    holdfast_host: "{{ holdfast_node_info | combine({'components': holdfast_node_info.components | selectattr('file') | list}) }}"
