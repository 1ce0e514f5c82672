---
- name: Upgrade this master's control plane
  when: holdfast_upgrade_needs.needs_kubeadm
  block:
    - name: Check etcd
      ansible.builtin.import_tasks: require_etcd.yml

    - name: Run kubeadm
      ansible.builtin.include_tasks: run.yml
      vars:
        holdfast_upgrade_step:
          state: upgraded

- name: Prove it
  ansible.builtin.import_tasks: prove_master.yml
