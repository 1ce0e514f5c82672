---
- name: Say which executable runs
  ansible.builtin.debug:
    msg: >-
      holdfast_diagnose_executable is not used: the doctor runs in the module node_info. To run another build,
      `holdfast install DIR` it, and give ansible-playbook -M DIR.
  when: holdfast_diagnose_executable | length > 0

- name: Run the doctor
  node_info:
    diagnose: true
    bundle: "{{ not ansible_check_mode }}"
    layout: "{{ holdfast_layout | default(omit) }}"
    kubeconfig: "{{ holdfast_kubeconfig | default(omit) }}"
    manifest_dir: "{{ holdfast_manifest_dir | default(omit) }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit) }}"
    node_name: "{{ holdfast_node_name | default(omit) }}"
    kubelet_unit: "{{ holdfast_kubelet_unit | default(omit) }}"
    cert_dir: "{{ holdfast_cert_dir | default(omit) }}"
    node_kubeconfig: "{{ holdfast_node_kubeconfig | default(omit) }}"
    bootstrap_kubeconfig: "{{ holdfast_bootstrap_kubeconfig | default(omit) }}"
  register: holdfast_diagnose_doctor
  failed_when: false
  no_log: true # The bundle is far too long to show.

- name: Explain a module that did not start
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: explain_no_start
  vars:
    holdfast_no_start: "{{ holdfast_diagnose_doctor }}"
  when: holdfast_diagnose_doctor.holdfast_version is not defined

- name: Say why it could not run
  ansible.builtin.fail:
    msg: "{{ holdfast_diagnose_doctor.msg }}"
  when: holdfast_diagnose_doctor.report is not defined

- name: Keep the report
  ansible.builtin.set_fact:
    holdfast_diagnose_report: "{{ holdfast_diagnose_doctor.report }}"

- name: Save the bundle on the controller
  ansible.builtin.command:
    argv: [/bin/sh, "{{ role_path }}/files/save.sh"]
    stdin: "{{ holdfast_diagnose_doctor.bundle }}"
  # In an argument, the command module would expand $NAME.
  environment:
    BUNDLE: "{{ holdfast_diagnose_bundle }}"
  delegate_to: localhost
  become: false
  # These outrank the inventory, whose settings for all hosts are not meant for the controller.
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  changed_when: false
  when: not ansible_check_mode

- name: Report the findings, root cause first
  ansible.builtin.debug:
    msg:
      findings: "{{ holdfast_diagnose_report.findings }}"
      warnings: "{{ holdfast_diagnose_report.warnings }}"
      healthy: "{{ holdfast_diagnose_report.healthy }}"
      bundle: "{{ 'none in check mode' if ansible_check_mode else holdfast_diagnose_bundle }}"

- name: Fail on a fault
  ansible.builtin.fail:
    msg: "{{ holdfast_diagnose_report.findings[0].summary }} {{ holdfast_diagnose_report.findings[0].remedy }}"
  when: holdfast_diagnose_fail | bool and not holdfast_diagnose_report.healthy
