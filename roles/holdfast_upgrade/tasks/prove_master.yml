---
# kubeadm takes a pod that is Running for one that works.
- name: Wait until the control plane works
  block:
    - name: Wait until the pods run from their manifests, and pass their probes
      static_pod_cycle:
        name: "{{ holdfast_host.components | map(attribute='file') | list }}"
        state: started
        manifest_dir: "{{ holdfast_manifest_dir }}"
        runtime_endpoint: "{{ holdfast_runtime_endpoint }}"
        auth_file: "{{ holdfast_upgrade_auth_file }}"
        timeout: "{{ holdfast_pod_timeout }}"
        stable_for: "{{ holdfast_pod_stable_for }}"

    - name: Wait for this master's API
      ansible.builtin.include_role:
        name: holdfast_wait

  rescue:
    - name: Halt, and say where the snapshot is
      ansible.builtin.fail:
        msg: >-
          {{ ansible_failed_result.msg | default('See the failed task above.') }}
          {{ 'The snapshot from before is ' ~ holdfast_upgrade_snapshot ~ '.' if holdfast_upgrade_snapshot is defined else '' }}
