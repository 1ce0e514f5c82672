---
- name: Prepare
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Remove the certificates
      ansible.builtin.file:
        path: /var/lib/kubelet/pki
        state: absent
