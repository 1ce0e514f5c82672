---
- name: Refuse to go on unconfirmed
  ansible.builtin.fail:
    msg: >-
      A restore loses every change since the snapshot. Name that in holdfast_restore_src, and set
      holdfast_restore_confirm=true. Nothing was done.
  when: not holdfast_restore_src or not (holdfast_restore_confirm | bool or ansible_check_mode)

- name: Refuse to restore only some hosts
  ansible.builtin.fail:
    msg: >-
      A restore takes all of {{ holdfast_restore_hosts | join(', ') }} together. Use no --limit, serial or holdfast_hosts; take a
      host that is gone for good out of the inventory. Nothing was done.
  when: holdfast_restore_hosts | sort != ansible_play_batch | sort or holdfast_hosts is defined

- name: Look at the snapshot
  ansible.builtin.stat:
    path: "{{ holdfast_restore_src | expanduser | expandvars | realpath }}"
    checksum_algorithm: sha256
    get_mime: false
  register: holdfast_restore_file
  run_once: true # noqa: run-once[task] (it is on the controller)
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false

- name: Refuse a snapshot that is not there
  ansible.builtin.fail:
    msg: "{{ holdfast_restore_src | expanduser | expandvars | realpath }} is no file that can be read on the controller. Nothing was done."
  when: holdfast_restore_file.stat.checksum is not defined

- name: Note one time for all hosts
  ansible.builtin.set_fact:
    holdfast_restore_time: "{{ '%s' | strftime }}"
  run_once: true # noqa: run-once[task] (every member must get the same revision)

- name: See that the modules start
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: require_start

- name: Inspect the host
  etcd_restore:
    state: inspected
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit) }}"
    timeout: "{{ holdfast_restore_timeout }}"
  register: holdfast_restore_found

- name: Check the members and the room
  etcd_restore:
    state: planned
    reports: "{{ holdfast_restore_reports | join('\n') }}"
    sha256: "{{ holdfast_restore_file.stat.checksum }}"
    size: "{{ holdfast_restore_file.stat.size }}"
    time: "{{ holdfast_restore_time }}"
    foreign: "{{ holdfast_restore_foreign }}"
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    timeout: "{{ holdfast_restore_timeout }}"
  register: holdfast_restore_plan

- name: Check that the control plane could come back
  static_pod_cycle:
    name: "{{ holdfast_restore_found.client_files }}"
    state: stopped
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit) }}"
    preflight: "{{ holdfast_pod_preflight | default(omit) }}"
    timeout: "{{ holdfast_restore_timeout }}"
  check_mode: true
  diff: false
  changed_when: ansible_check_mode
  when: holdfast_restore_found.client_files | length > 0 and not holdfast_restore_plan.resumes

- name: Build the new data, stop, and swap
  ansible.builtin.include_tasks: replace.yml
  when: not ansible_check_mode and not holdfast_restore_plan.resumes

- name: Start everything
  ansible.builtin.include_tasks: start.yml
  when: not ansible_check_mode
