---
- name: Check all that can be checked while everything still runs
  ansible.builtin.import_tasks: preflight.yml

- name: See whether the upgrade is already done
  ansible.builtin.raw: /bin/sh -ec {{ holdfast_upgrade_kubelet_check | quote }} </dev/null
  register: holdfast_upgrade_kubelet_before
  check_mode: false
  changed_when: false
  failed_when: false
  when: holdfast_upgrade_kubelet_check | length > 0

# Parked pods are those of a killed run, which had drained the node. The API may be among them.
- name: Drain the node
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: drain
  vars:
    holdfast_drain_step: "{{ holdfast_upgrade_kubelet_node | combine({'state': 'drained'}) }}"
  when:
    - holdfast_upgrade_kubelet_drain | bool and holdfast_upgrade_kubelet_before.rc | default(1) != 0
    - holdfast_host.components | selectattr('parked') | list | length == 0

- name: Upgrade, and bring everything back
  block:
    # The check may ask the installed program, while a killed run has left the old one running.
    - name: Stop a kubelet whose program has been replaced
      ansible.builtin.include_role:
        name: holdfast
        tasks_from: stop_kubelet
      when: holdfast_upgrade_kubelet_before.rc | default(1) == 0 and holdfast_host.kubelet.outdated

    - name: Upgrade
      ansible.builtin.include_tasks: upgrade.yml
      when: holdfast_upgrade_kubelet_before.rc | default(1) != 0

  # Also after an upgrade that is already done: its run may have been killed with the pods stopped.
  always:
    - name: Bring the kubelet and the static pods back
      ansible.builtin.import_tasks: bring_back.yml

- name: Approve what the new kubelet asks for, and wait for the node
  ansible.builtin.include_role:
    name: holdfast_join

# Only now: a kubelet that waits for its certificate cannot report on its pods.
- name: Wait for the control plane
  ansible.builtin.include_role:
    name: holdfast_wait
  when: holdfast_host.is_master and not ansible_check_mode

- name: Lift the cordon of this playbook, also that of an earlier run
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: drain
  vars:
    holdfast_drain_step: "{{ holdfast_upgrade_kubelet_node | combine({'state': 'schedulable'}) }}"
  when: holdfast_upgrade_kubelet_drain | bool and not ansible_check_mode
