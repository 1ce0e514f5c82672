---
# A module that never starts cannot say why. The caller gives its task's result as holdfast_no_start.
- name: Ask for the host's architecture
  ansible.builtin.raw: uname -m
  register: holdfast_architecture
  check_mode: false
  changed_when: false

- name: Say why the module did not start
  ansible.builtin.fail:
    msg: >-
      {% if 'Permission denied' in holdfast_no_start_words %}
      Ansible's temporary directory on this host is mounted noexec, or programs may not run from it. Set ansible_remote_tmp to a
      directory where they may, such as /var/lib/ansible-tmp.
      {% elif holdfast_no_start_words is search('Exec format error|cannot execute binary|Syntax error') %}
      This host is {{ holdfast_architecture.stdout | trim }}, and the modules are built for another architecture. Run it with
      the package for that one; `make dist` builds x86_64 and aarch64.
      {% else %}
      Holdfast did not run on this host.
      {% endif %}
      The host said: {{ holdfast_no_start_words | trim }}
  vars:
    holdfast_no_start_words: >-
      {{ holdfast_no_start.module_stdout | default('') ~ holdfast_no_start.module_stderr | default('') or holdfast_no_start.msg | default('') }}
