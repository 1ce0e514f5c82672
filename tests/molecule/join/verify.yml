---
- name: Verify
  hosts: nodes
  gather_facts: false
  tasks:
    - name: The node is Ready, its kubelet is enabled, and its credential is private
      ansible.builtin.shell: |
        set -ex
        kubectl --kubeconfig /etc/kubernetes/admin.conf wait --timeout 0 --for condition=Ready node/{{ inventory_hostname }}
        systemctl is-enabled kubelet
        test "$(stat --format %a /etc/kubernetes/bootstrap-kubelet.conf)" = 600
      changed_when: false
