---
- name: Prepare
  hosts: masters
  gather_facts: false
  tasks:
    - name: Comment the manifests, and note how they must look afterwards
      ansible.builtin.shell: |
        set -e
        sed -i '1i # Installed with localhost/base:1' /etc/kubernetes/manifests/*.yaml
        sed 's,image: localhost/base:1,image: localhost/base:2,' /etc/kubernetes/manifests/*.yaml > /run/expected.yaml
      changed_when: true
