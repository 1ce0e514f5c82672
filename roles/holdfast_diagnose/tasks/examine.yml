---
# `script` copies any executable and `raw` reads files back, so the host needs no Python. The
# report goes through a file because a terminal would mix it with other output.
- name: Run holdfast doctor
  ansible.builtin.script:
    cmd: >-
      {{ holdfast_diagnose_program | quote }} doctor --json
      {% for flag, value in holdfast_diagnose_flags.items() if value %}{{ flag }}={{ value | quote }} {% endfor %}
      {% if not ansible_check_mode %}--bundle {{ holdfast_diagnose_scratch }}/bundle.tar.gz{% endif %}
      >{{ holdfast_diagnose_scratch }}/report.json
  register: holdfast_diagnose_doctor
  check_mode: false
  changed_when: false
  # 1 means that it found a fault.
  failed_when: holdfast_diagnose_doctor.rc | default(2) not in [0, 1]

- name: Read its report
  ansible.builtin.raw: >-
    text=$(base64 <{{ holdfast_diagnose_scratch }}/report.json) && echo "holdfast:$text" | tr -d '\n'
  register: holdfast_diagnose_text
  check_mode: false
  changed_when: false

- name: Keep the report
  ansible.builtin.set_fact:
    holdfast_diagnose_report: "{{ holdfast_diagnose_text.stdout | regex_findall('holdfast:([A-Za-z0-9+/=]*)') | first | b64decode | from_json }}"

- name: Read the bundle
  ansible.builtin.raw: >-
    text=$(base64 <{{ holdfast_diagnose_scratch }}/bundle.tar.gz) && echo "holdfast:$text" | tr -d '\n'
  register: holdfast_diagnose_archive
  changed_when: false
  no_log: true # Far too long to show.

- name: Save the bundle on the controller
  ansible.builtin.command:
    argv: [/bin/sh, "{{ role_path }}/files/save.sh"]
    stdin: "{{ holdfast_diagnose_archive.stdout | regex_findall('holdfast:([A-Za-z0-9+/=]*)') | first }}"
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
