---
- name: See that the modules start
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: require_start

- name: See that a snapshot can be taken
  etcd_snapshot:
    dest: /var/tmp/
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
  check_mode: true
  changed_when: ansible_check_mode
  run_once: true # noqa: run-once[task] (any member has all the data)

- name: Back up
  ansible.builtin.include_tasks: backup.yml
  when: not ansible_check_mode
