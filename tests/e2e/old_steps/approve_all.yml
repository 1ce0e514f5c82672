---
- name: Approve whatever is pending
  hosts: masters
  gather_facts: false
  environment:
    KUBECONFIG: "{{ kubeconfig }}"
  tasks:
    - name: Pipe every request into the approval
      ansible.builtin.shell:
        cmd: set -o pipefail; kubectl --request-timeout=2s get csr --output name | xargs -r kubectl certificate approve
        executable: /bin/bash
      register: approval
      changed_when: true
      retries: 1
      delay: 1
      until: approval is succeeded
