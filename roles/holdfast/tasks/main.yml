---
# Sets the fact holdfast_host. Only raw and script are used, so the host needs no Python.
- name: Detect the layout
  ansible.builtin.raw: >-
    if test -d /etc/origin/node; then echo holdfast:openshift3;
    elif test -d /etc/kubernetes; then echo holdfast:kubeadm; fi
  register: holdfast_detection
  when: holdfast_layout == 'auto'
  check_mode: false
  changed_when: false

- name: Inspect the host
  vars:
    holdfast_kind: >-
      {{ holdfast_detection.stdout | regex_findall('holdfast:([a-z0-9]+)') | join
      if holdfast_layout == 'auto' else holdfast_layout }}
    holdfast_usual: "{{ holdfast_layouts[holdfast_kind] }}"
    holdfast_paths:
      kubeconfig: "{{ holdfast_kubeconfig or holdfast_usual.kubeconfig }}"
      manifest_dir: "{{ (holdfast_manifest_dir or holdfast_usual.manifest_dir) | regex_replace('/+$', '') }}"
      cert_dir: "{{ holdfast_cert_dir or holdfast_usual.cert_dir }}"
      node_kubeconfig: "{{ holdfast_node_kubeconfig or holdfast_usual.node_kubeconfig }}"
      bootstrap_kubeconfig: "{{ holdfast_bootstrap_kubeconfig or holdfast_usual.bootstrap_kubeconfig }}"
    holdfast_units: "{{ [holdfast_kubelet_unit] if holdfast_kubelet_unit else holdfast_usual.kubelet_units }}"
  block:
    - name: Refuse an unknown layout
      ansible.builtin.fail:
        msg: >-
          {{ 'This host has neither /etc/origin/node nor /etc/kubernetes.' if holdfast_layout == 'auto'
          else 'There is no layout named ' ~ holdfast_layout ~ '.' }}
          Set holdfast_layout to openshift3 or kubeadm.
      when: holdfast_kind not in holdfast_layouts

    - name: Look at the kubelet and the manifests
      ansible.builtin.script:
        cmd: >-
          inspect.sh {{ holdfast_paths.manifest_dir | quote }} {{ holdfast_paths.cert_dir | quote }}
          {{ holdfast_paths.node_kubeconfig | quote }} {{ holdfast_paths.bootstrap_kubeconfig | quote }}
          {{ holdfast_units | map('quote') | join(' ') }}
        executable: /bin/sh
      register: holdfast_inspection
      check_mode: false
      changed_when: false

    - name: Note what was found
      vars:
        holdfast_found: >-
          {{ dict(holdfast_inspection.stdout_lines | map('regex_findall', holdfast_answer_pattern) | select | map('first') | list) }}
        holdfast_name: "{{ (holdfast_node_name or holdfast_found.node_name) | lower }}"
        holdfast_components: "{{ holdfast_usual.components | selectattr('file', 'in', holdfast_found.manifests.split('/')) | list }}"
        holdfast_listening: "{{ holdfast_found.api_address if holdfast_found.api_address not in ['', '0.0.0.0', '::'] else '127.0.0.1' }}"
      ansible.builtin.set_fact:
        holdfast_host:
          layout: "{{ holdfast_kind }}"
          node_name: "{{ holdfast_name }}"
          paths: "{{ holdfast_paths }}"
          kubelet:
            unit: "{{ holdfast_found.kubelet_unit }}"
            units_tried: "{{ holdfast_units }}"
            # A kubelet that waits for its certificate is "activating".
            running: "{{ holdfast_found.kubelet_state in ['active', 'activating', 'reloading'] }}"
            starting: "{{ holdfast_found.kubelet_state == 'activating' }}"
            disabled: "{{ holdfast_found.kubelet_enabled == 'disabled' }}"
            client_certificate: "{{ holdfast_found.client_certificate }}"
            serving_certificate: "{{ holdfast_found.serving_certificate }}"
            can_bootstrap: "{{ holdfast_found.bootstrap == 'present' }}"
          components: "{{ holdfast_components }}"
          is_master: "{{ 'api' in holdfast_components | map(attribute='name') | list }}"
          pods: "{{ holdfast_components | map(attribute='pod') | product([holdfast_name]) | map('join', '-') | list }}"
          api_host: "{{ holdfast_api_host or holdfast_listening }}"
          api_port: "{{ holdfast_api_port or holdfast_found.api_port }}"
          apis: "{{ holdfast_usual.apis }}"
          optional_apis: "{{ holdfast_usual.optional_apis }}"
