---
- name: Change a setting that the kubelet reports
  ansible.builtin.lineinfile:
    path: /var/lib/kubelet/config.yaml
    line: "maxPods: 77"
