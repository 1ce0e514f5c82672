---
- name: Verify
  hosts: masters
  gather_facts: false
  tasks:
    - name: Only the image lines have changed
      ansible.builtin.shell:
        cmd: set -o pipefail; cat /etc/kubernetes/manifests/* | diff - /run/expected.yaml
        executable: /bin/bash
      changed_when: false

    - name: The kubelet reports three containers of the new image
      ansible.builtin.command: >-
        kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system get pods --selector tier=control-plane
        --output jsonpath={.items[*].status.containerStatuses[*].image}
      register: images
      changed_when: false
      # A mirror pod lags behind its containers.
      retries: 120
      delay: 1
      until: images.stdout.split() == ['localhost/base:2'] * 3
