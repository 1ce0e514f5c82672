---
- name: Verify
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Both certificates are on disk again
      ansible.builtin.command: grep "BEGIN CERTIFICATE" /var/lib/kubelet/pki/kubelet-{{ item }}-current.pem
      loop: [client, server]
      changed_when: false
