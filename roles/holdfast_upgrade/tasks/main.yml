---
- name: Refuse to run without a version
  ansible.builtin.fail:
    msg: Set holdfast_upgrade_version, to v1.34.3 for example.
  when: not holdfast_upgrade_version

- name: Check the kubelet's unit and the master
  ansible.builtin.import_role:
    name: holdfast
    tasks_from: require_kubelet

- name: Take up an upgrade that was interrupted
  ansible.builtin.include_tasks: run.yml
  vars:
    holdfast_upgrade_step:
      state: resumed

- name: Note whether it was
  ansible.builtin.set_fact:
    holdfast_upgrade_is_resumed: "{{ holdfast_upgrade_result.is_under_way }}"

# Without its API server's manifest, a master passed for a worker.
- name: Inspect a host again whose manifest is back
  ansible.builtin.include_role:
    name: holdfast
  when: holdfast_upgrade_result is changed # noqa: no-handler (the next tasks need it)

- name: Wait for a master that it left in the middle of a change
  wait_for_api:
    kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
    host: "{{ holdfast_host.api_host }}"
    port: "{{ holdfast_host.api_port | default(omit, true) }}"
    timeout: "{{ holdfast_pod_timeout }}"
  when: holdfast_host.is_master and holdfast_upgrade_is_resumed | bool

- name: Refuse a step that the skew policy forbids
  version_skew:
    version: "{{ holdfast_upgrade_version }}"
    nodes: "{{ holdfast_upgrade_hosts | map(attribute='holdfast_host.node_name') | list }}"
    kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
  delegate_to: "{{ holdfast_master }}"
  run_once: true # noqa: run-once[task] (it reads the whole cluster)

- name: See what is left to do
  ansible.builtin.include_tasks: run.yml
  vars:
    holdfast_upgrade_step:
      state: inspected

- name: Note that
  ansible.builtin.set_fact:
    holdfast_upgrade_needs: "{{ holdfast_upgrade_result }}"
    holdfast_upgrade_is_due: >-
      {{ holdfast_upgrade_result.needs_kubeadm or holdfast_upgrade_result.needs_kubelet or holdfast_upgrade_result.is_under_way }}

- name: Refuse to run without the commands that this host needs
  ansible.builtin.fail:
    msg: Set holdfast_upgrade_{{ item.program }}_command to the commands that install {{ item.program }} {{ holdfast_upgrade_version }}.
  loop:
    - program: kubeadm
      is_lacking: "{{ holdfast_upgrade_needs.needs_kubeadm and not holdfast_upgrade_needs.has_kubeadm and not holdfast_upgrade_kubeadm_command }}"
    - program: kubelet
      is_lacking: "{{ holdfast_upgrade_needs.needs_kubelet and not holdfast_upgrade_needs.has_kubelet and not holdfast_upgrade_kubelet_command }}"
  loop_control:
    label: "{{ item.program }}"
  when: item.is_lacking | bool

- name: Check and prepare
  ansible.builtin.include_tasks: prepare.yml
  when: holdfast_upgrade_hosts | map(attribute='holdfast_upgrade_is_due') | map('bool') | select | list | length > 0
