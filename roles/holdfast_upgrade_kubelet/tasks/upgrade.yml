---
# A new sandbox image makes the kubelet recreate every pod, so it has to be here beforehand.
- name: "{{ 'Stop the static pods' if holdfast_upgrade_kubelet_stops | bool else 'Have the next sandbox image present' }}"
  static_pod_cycle:
    name: all
    except: "{{ holdfast_host.api_proxies if holdfast_upgrade_kubelet_stops | bool else [] }}"
    state: "{{ 'stopped' if holdfast_upgrade_kubelet_stops | bool else 'started' }}"
    extra_images: "{{ [holdfast_upgrade_kubelet_sandbox_image] | select | list }}"
    auth_file: "{{ holdfast_upgrade_kubelet_auth_file | default(omit, true) }}"
    manifest_dir: "{{ holdfast_manifest_dir | default(omit, true) }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit, true) }}"
    preflight: "{{ holdfast_pod_preflight }}"
    timeout: "{{ holdfast_pod_timeout }}"
    pull_timeout: "{{ holdfast_pull_timeout }}"
    # A stop has no use for it, but a bad value must not first show when the pods are to come back.
    stable_for: "{{ holdfast_pod_stable_for }}"

- name: Report the upgrade that would be made
  ansible.builtin.debug:
    msg: "{{ holdfast_host.kubelet.unit }} would be upgraded and restarted."
  changed_when: true
  when: ansible_check_mode

- name: Stop the kubelet
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: stop_kubelet
  when: holdfast_upgrade_kubelet_stops | bool

- name: Run the upgrade's command
  ansible.builtin.raw: /bin/sh -ec {{ holdfast_upgrade_kubelet_command | quote }} </dev/null
  changed_when: true
  when: holdfast_upgrade_kubelet_command | length > 0

- name: Run the upgrade's tasks
  ansible.builtin.include_tasks: "{{ holdfast_upgrade_kubelet_file }}"
  when: holdfast_upgrade_kubelet_tasks | length > 0

- name: Stop the old kubelet
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: stop_kubelet
  when: not holdfast_upgrade_kubelet_stops | bool

- name: Make sure that the upgrade took effect
  ansible.builtin.raw: >-
    /bin/sh -ec {{ holdfast_upgrade_kubelet_check | quote }} </dev/null ||
    { echo 'holdfast_upgrade_kubelet_check still fails after the upgrade.'; exit 1; }
  changed_when: false
  when: holdfast_upgrade_kubelet_check | length > 0
