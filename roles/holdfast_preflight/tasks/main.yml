---
- name: Refuse to skip a check that does not exist
  ansible.builtin.fail:
    msg: "holdfast_preflight_skip takes {{ holdfast_preflight_checks | join(', ') }}, and is {{ holdfast_preflight_skip }}."
  when: holdfast_preflight_skipped | difference(holdfast_preflight_checks) | length > 0

- name: Make the checks
  ansible.builtin.import_tasks: checks.yml

- name: Report
  ansible.builtin.import_tasks: report.yml
