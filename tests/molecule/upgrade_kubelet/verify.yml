---
- name: Verify
  hosts: nodes
  gather_facts: false
  tasks:
    - name: The running kubelet has the new setting
      ansible.builtin.command: kubectl --kubeconfig /etc/kubernetes/admin.conf get --raw /api/v1/nodes/{{ inventory_hostname }}/proxy/configz
      register: settings
      changed_when: false
      failed_when: (settings.stdout | from_json).kubeletconfig.maxPods != 77
