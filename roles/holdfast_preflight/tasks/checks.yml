---
# None fails here, so that the table is whole.
- name: Run the doctor
  node_info:
    diagnose: "{{ 'doctor' not in holdfast_preflight_skipped }}"
    layout: "{{ holdfast_layout | default(omit) }}"
    kubeconfig: "{{ holdfast_kubeconfig | default(omit) }}"
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit) }}"
    node_name: "{{ holdfast_node_name | default(omit) }}"
    kubelet_unit: "{{ holdfast_kubelet_unit | default(omit) }}"
    cert_dir: "{{ holdfast_cert_dir | default(omit) }}"
    node_kubeconfig: "{{ holdfast_node_kubeconfig | default(omit) }}"
    bootstrap_kubeconfig: "{{ holdfast_bootstrap_kubeconfig | default(omit) }}"
  register: holdfast_preflight_host
  failed_when: false
  ignore_unreachable: true

- name: List the certificates
  cluster_certificates:
    within: "{{ holdfast_certificates_within | default(omit) }}"
    layout: "{{ holdfast_layout | default(omit) }}"
    kubeconfig: "{{ holdfast_kubeconfig | default(omit) }}"
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit) }}"
    node_name: "{{ holdfast_node_name | default(omit) }}"
    kubelet_unit: "{{ holdfast_kubelet_unit | default(omit) }}"
    cert_dir: "{{ holdfast_cert_dir | default(omit) }}"
    node_kubeconfig: "{{ holdfast_node_kubeconfig | default(omit) }}"
    bootstrap_kubeconfig: "{{ holdfast_bootstrap_kubeconfig | default(omit) }}"
  register: holdfast_preflight_certificates
  failed_when: false
  when: holdfast_preflight_is_known | bool and 'certificates' not in holdfast_preflight_skipped

- name: Ask etcd
  wait_for_etcd:
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    timeout: "{{ holdfast_preflight_timeout }}"
  register: holdfast_preflight_etcd
  failed_when: false
  when:
    - holdfast_preflight_is_known | bool and 'etcd' not in holdfast_preflight_skipped
    - holdfast_preflight_host.components | length > 0

- name: Compare the versions
  version_skew:
    version: "{{ holdfast_upgrade_version | default(omit) }}"
    kubeconfig: "{{ holdfast_preflight_kubeconfig }}"
    timeout: "{{ holdfast_preflight_timeout }}"
  delegate_to: "{{ holdfast_preflight_master }}"
  run_once: true # noqa: run-once[task] (it reads the whole cluster)
  register: holdfast_preflight_versions
  failed_when: false
  ignore_unreachable: true
  when: "'versions' not in holdfast_preflight_skipped"

- name: Try the drain
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: drain
  vars:
    holdfast_drain_step:
      node: "{{ holdfast_preflight_host.node_name }}"
      kubeconfig: "{{ holdfast_preflight_kubeconfig }}"
      state: drained
      owner: upgrade_cluster.yml
      is_trial: true
      timeout: "{{ holdfast_preflight_timeout }}"
  when: holdfast_preflight_tries_drain | bool
