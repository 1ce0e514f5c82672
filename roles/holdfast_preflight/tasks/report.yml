---
- name: Begin this host's row
  ansible.builtin.set_fact:
    holdfast_preflight_row: []
    holdfast_preflight_problems: []
    holdfast_preflight_warnings: "{{ holdfast_preflight_host.report.warnings | default([]) | map(attribute='summary') | list }}"

# A check has passed only if it ran to its end, has no cause, and brought no fault.
- name: Fill it in
  ansible.builtin.set_fact:
    holdfast_preflight_row: "{{ holdfast_preflight_row + [holdfast_preflight_code or item.passed | default('ok')] }}"
    holdfast_preflight_problems: >-
      {{ holdfast_preflight_problems + ([item.name ~ ': ' ~ holdfast_preflight_words] if holdfast_preflight_code else []) }}
  vars:
    holdfast_preflight_fault: "{{ item.faults | default([]) | first | default({}) }}"
    holdfast_preflight_code: >-
      {{ false if item.result is skipped else 'unreachable' if item.result.unreachable is defined
      else 'not_run' if item.result.holdfast_version is not defined
      else item.result.cause | default(holdfast_preflight_fault.code) | default(false) }}
    holdfast_preflight_words: >-
      {{ holdfast_preflight_fault.summary ~ ' ' ~ holdfast_preflight_fault.remedy if holdfast_preflight_fault
      else item.result.msg | default('') ~ item.result.module_stderr | default('') }}
  loop:
    - name: doctor
      result: "{{ holdfast_preflight_host }}"
      faults: "{{ holdfast_preflight_host.report.findings | default([]) }}"
      passed: "{{ 'ok' if holdfast_preflight_host.report is defined else '-' }}"
    - name: certificates
      result: "{{ holdfast_preflight_certificates }}"
      faults: "{{ [holdfast_preflight_expired] if holdfast_preflight_certificates.has_expired | default(false) else [] }}"
      passed: >-
        {{ '-' if holdfast_preflight_certificates is skipped else 'expiring' if holdfast_preflight_certificates.expiring | default([]) else 'ok' }}
    - name: etcd
      result: "{{ holdfast_preflight_etcd }}"
      passed: "{{ '-' if holdfast_preflight_etcd is skipped else 'ok' }}"
    - name: versions
      result: "{{ holdfast_preflight_versions }}"
      passed: "{{ '-' if holdfast_preflight_versions is skipped else 'ok' }}"
    - name: drain
      result: "{{ holdfast_drain_result if holdfast_preflight_tries_drain | bool else {'skipped': true} }}"
      passed: "{{ 'ok' if holdfast_preflight_tries_drain | bool else '-' }}"
  loop_control:
    label: "{{ item.name }}"

- name: Show the table
  ansible.builtin.debug:
    msg: "{{ lookup('template', 'table.j2').splitlines() | map('trim') | list }}"
  run_once: true # noqa: run-once[task] (one table for all hosts)

- name: Explain a module that did not start
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: explain_no_start
  vars:
    holdfast_no_start: "{{ holdfast_preflight_host }}"
  when: holdfast_preflight_row[0] == 'not_run'

- name: Fail what is not fit for maintenance
  ansible.builtin.fail:
    msg: "{{ holdfast_preflight_problems | join(' ') }}"
  when: holdfast_preflight_problems | length > 0
