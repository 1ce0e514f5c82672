---
- name: See that the modules start on this host
  node_info:
  register: holdfast_start
  failed_when: false

- name: Explain a module that does not
  ansible.builtin.include_tasks: explain_no_start.yml
  vars:
    holdfast_no_start: "{{ holdfast_start }}"
  when: holdfast_start.holdfast_version is not defined
