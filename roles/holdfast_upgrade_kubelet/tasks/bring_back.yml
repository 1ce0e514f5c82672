---
# The manifests go back even if the kubelet does not start, so that fixing the kubelet is enough.
- name: Start the kubelet and the static pods
  block:
    - name: Start the kubelet
      ansible.builtin.include_role:
        name: holdfast
        tasks_from: start_kubelet
      when: holdfast_upgrade_kubelet_before.rc | default(1) != 0 or not holdfast_host.kubelet.running or holdfast_host.kubelet.outdated

  always:
    - name: Start the static pods
      static_pod_cycle:
        name: all
        state: started
        auth_file: "{{ holdfast_upgrade_kubelet_auth_file | default(omit, true) }}"
        manifest_dir: "{{ holdfast_manifest_dir | default(omit, true) }}"
        runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit, true) }}"
        preflight: "{{ holdfast_pod_preflight }}"
        timeout: "{{ holdfast_pod_timeout }}"
        pull_timeout: "{{ holdfast_pull_timeout }}"
        stable_for: "{{ holdfast_pod_stable_for }}"
