---
# What an interrupted upgrade has broken on a host, this run is to mend.
- name: Refuse a cluster that is not fit
  ansible.builtin.include_role:
    name: holdfast_preflight
  vars:
    holdfast_preflight_needless: >-
      {{ (['doctor'] if holdfast_upgrade_is_resumed | bool else [])
      + ([] if holdfast_upgrade_drain | bool and holdfast_upgrade_needs.needs_kubelet else ['drain']) }}

- name: Install kubeadm
  ansible.builtin.raw: /bin/sh -ec {{ holdfast_upgrade_kubeadm_command | quote }} </dev/null
  changed_when: true
  when: holdfast_upgrade_needs.needs_kubeadm and not holdfast_upgrade_needs.has_kubeadm

- name: Report the upgrade that would be made
  ansible.builtin.debug:
    msg: This host would go to {{ holdfast_upgrade_version }}.
  changed_when: true
  when: ansible_check_mode and holdfast_upgrade_is_due | bool

- name: Try kubeadm on the masters, and have their images present
  ansible.builtin.include_tasks: run.yml
  vars:
    holdfast_upgrade_step:
      state: prepared
  when: holdfast_host.is_master and (holdfast_upgrade_needs.has_kubeadm or not ansible_check_mode)

- name: Note the images that every node needs
  ansible.builtin.set_fact:
    holdfast_upgrade_node_images: "{{ holdfast_upgrade_result.node_images | default([]) }}"

- name: The same on the other nodes
  ansible.builtin.include_tasks: run.yml
  vars:
    holdfast_upgrade_step:
      state: prepared
      images: "{{ holdfast_upgrade_masters | map(attribute='holdfast_upgrade_node_images') | flatten | unique | list }}"
  when: not holdfast_host.is_master and (holdfast_upgrade_needs.has_kubeadm or not ansible_check_mode)

- name: Keep a way back
  run_once: true # noqa: run-once[task] (one snapshot holds the cluster)
  when:
    - holdfast_upgrade_snapshot_dest | length > 0 and not ansible_check_mode
    - holdfast_upgrade_masters | selectattr('holdfast_upgrade_needs.needs_kubeadm') | list | length > 0
  block:
    - name: Take a snapshot
      etcd_snapshot:
        dest: "{{ holdfast_upgrade_snapshot_dest }}"
        manifest_dir: "{{ holdfast_manifest_dir }}"
      delegate_to: "{{ holdfast_master }}"
      register: holdfast_upgrade_snapshot_result

    - name: Note where it is
      ansible.builtin.set_fact:
        holdfast_upgrade_snapshot: "{{ holdfast_upgrade_snapshot_result.path }} on {{ holdfast_master }}"
