---
- name: Prepare
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Make the host new to the cluster, with its bootstrap kubeconfig on the controller
      ansible.builtin.shell: |
        set -e
        systemctl disable --now kubelet
        kubectl --kubeconfig /etc/kubernetes/admin.conf delete node {{ inventory_hostname }}
        rm /var/lib/kubelet/pki/* /etc/kubernetes/kubelet.conf
        mv /etc/kubernetes/bootstrap-kubelet.conf /run/bootstrap.conf
      changed_when: true
