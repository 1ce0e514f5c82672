---
- name: Wait until etcd can spare a member
  wait_for_etcd:
    manifest_dir: "{{ holdfast_manifest_dir }}"
    timeout: "{{ holdfast_pod_timeout }}"
  when: holdfast_host.is_master
