---
- name: Stop the kubelet
  ansible.builtin.raw: systemctl stop -- {{ holdfast_host.kubelet.unit | quote }}
  changed_when: true
