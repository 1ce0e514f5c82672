---
- name: Take a stopped container for a restarted API
  hosts: masters
  gather_facts: false
  tasks:
    - name: Stop the container and leave the rest to the kubelet
      ansible.builtin.shell:
        cmd: set -o pipefail; docker ps --quiet --filter label=io.kubernetes.container.name=api | xargs -r docker stop
        executable: /bin/bash
      changed_when: true
