---
- name: See that the modules start
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: require_start

- name: Ask the master
  ansible.builtin.import_tasks: ask_master.yml

# renew_certificates.yml has seen to the masters by now.
- name: Renew and restart
  when: not holdfast_certificates_only_prove | default(false) | bool
  block:
    - name: Get a worker's kubelet a certificate
      ansible.builtin.import_tasks: kubelet.yml
      when: not holdfast_certificates_is_trusted | bool

    - name: Renew what is due
      ansible.builtin.import_tasks: run.yml
      vars:
        holdfast_certificates_step:
          state: renewed
          authorities: "{{ holdfast_certificates_authorities }}"
          certificates: "{{ holdfast_certificates_of_master.authority_certificates + holdfast_certificates_issued.certificate | default('') }}"
          signed_elsewhere: "{{ holdfast_certificates_of_master.signs_for }}"
      when: not (ansible_check_mode and holdfast_certificates_request | default('') | length > 0)

    - name: Put the certificates to use
      ansible.builtin.import_tasks: restart.yml
      when: not ansible_check_mode

- name: Prove it
  ansible.builtin.import_tasks: prove.yml
  when: not ansible_check_mode
