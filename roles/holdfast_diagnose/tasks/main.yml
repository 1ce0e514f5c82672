---
- name: Refuse to run without the executable
  ansible.builtin.fail:
    msg: >-
      The holdfast executable is not {{ 'at ' ~ holdfast_diagnose_executable if holdfast_diagnose_executable
      else 'in ' ~ holdfast_diagnose_root ~ ' or on $PATH' }}.
      Run make, or set holdfast_diagnose_executable to its path on the controller.
  when: not holdfast_diagnose_program

- name: Make a private folder on the host
  ansible.builtin.raw: folder=$(mktemp -d /tmp/holdfast-doctor.XXXXXX) && echo "holdfast:$folder"
  register: holdfast_diagnose_mktemp
  check_mode: false
  changed_when: false

- name: Examine the host
  block:
    - name: Run the doctor and fetch its bundle
      ansible.builtin.import_tasks: examine.yml

  always:
    - name: Remove the private folder
      ansible.builtin.raw: rm -r -- {{ holdfast_diagnose_scratch }}
      check_mode: false
      changed_when: false

- name: Report the findings, root cause first
  ansible.builtin.debug:
    msg:
      findings: "{{ holdfast_diagnose_report.findings }}"
      healthy: "{{ holdfast_diagnose_report.healthy }}"
      bundle: "{{ 'none in check mode' if ansible_check_mode else holdfast_diagnose_bundle }}"

- name: Fail on a fault
  ansible.builtin.fail:
    msg: "{{ holdfast_diagnose_report.findings[0].summary }} {{ holdfast_diagnose_report.findings[0].remedy }}"
  when: holdfast_diagnose_fail | bool and not holdfast_diagnose_report.healthy
