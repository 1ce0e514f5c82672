---
- name: Have kubeadm write a worker's configuration
  ansible.builtin.include_tasks: run.yml
  vars:
    holdfast_upgrade_step:
      state: upgraded
  when: not holdfast_host.is_master and holdfast_upgrade_needs.needs_kubeadm

- name: Upgrade the kubelet
  when: holdfast_upgrade_needs.needs_kubelet
  block:
    - name: Drain the node
      ansible.builtin.include_role:
        name: holdfast
        tasks_from: drain
      vars:
        holdfast_drain_step: "{{ holdfast_upgrade_node | combine({'state': 'drained'}) }}"
      when: holdfast_upgrade_drain | bool

    # A new kubelet may restart every container.
    - name: Check etcd
      ansible.builtin.import_tasks: require_etcd.yml

    - name: Install the kubelet
      ansible.builtin.raw: /bin/sh -ec {{ holdfast_upgrade_kubelet_command | quote }} </dev/null
      changed_when: true
      when: holdfast_upgrade_kubelet_command | length > 0

    - name: Restart it
      ansible.builtin.include_tasks: run.yml
      vars:
        holdfast_upgrade_step:
          state: kubelet_restarted

- name: Wait until the node is Ready
  wait_for_api:
    kubeconfig: "{{ holdfast_host.paths.kubeconfig }}"
    nodes: ["{{ holdfast_host.node_name }}"]
    since: "{{ holdfast_upgrade_result.restarted_at | default(holdfast_host.time) }}"
    timeout: "{{ holdfast_pod_timeout }}"
  delegate_to: "{{ holdfast_master }}"

- name: Prove a master again
  ansible.builtin.include_tasks: prove_master.yml
  when: holdfast_host.is_master

- name: Lift the cordon of this playbook, also that of an earlier run
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: drain
  vars:
    holdfast_drain_step: "{{ holdfast_upgrade_node | combine({'state': 'schedulable'}) }}"

- name: Close the record
  ansible.builtin.include_tasks: run.yml
  vars:
    holdfast_upgrade_step:
      state: finished
