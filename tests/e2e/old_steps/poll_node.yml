---
- name: Take the Node's last word for the state of its kubelet
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Poll until the Node is Ready
      ansible.builtin.command: kubectl --kubeconfig {{ kubeconfig }} get node {{ inventory_hostname }} --output json
      register: node
      changed_when: false
      retries: 30
      delay: 1
      until: (node.stdout | from_json).status.conditions | selectattr('type', 'eq', 'Ready') | map(attribute='status') | first == 'True'
