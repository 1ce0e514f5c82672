---
- name: See that the modules start
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: require_start

# Whatever would be refused on any master is refused before the first is changed.
- name: List the certificates
  ansible.builtin.import_tasks: run.yml
  vars:
    holdfast_certificates_step:
      state: listed

- name: Note the authorities, and whose keys are here
  ansible.builtin.set_fact:
    holdfast_certificates_report:
      offers: "{{ holdfast_certificates_result.authority_certificates }}"
      signs_for: "{{ holdfast_certificates_result.signs_for }}"
      cluster: "{{ holdfast_certificates_result.cluster }}"
      has_expired: "{{ holdfast_certificates_result.has_expired }}"

- name: Try the renewal
  ansible.builtin.import_tasks: run.yml
  vars:
    holdfast_certificates_step:
      state: renewed
      is_trial: true
      authorities: "{{ holdfast_certificates_authorities }}"
      certificates: "{{ holdfast_certificates_offers }}"
      signed_elsewhere: "{{ holdfast_certificates_reports | map(attribute='signs_for') | unique | join }}"

- name: Note what another master has to sign
  ansible.builtin.set_fact:
    holdfast_certificates_report: >-
      {{ holdfast_certificates_report
      | combine({'to_sign': holdfast_certificates_result.to_sign}) }}
