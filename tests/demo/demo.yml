---
- name: Bring a node in, and restart its API server
  hosts: masters
  gather_facts: false
  tasks:
    - name: Wait for the API
      wait_for_api:
        kubeconfig: "{{ kubeconfig }}"

    - name: Approve the kubelet's certificates
      oc_csr_approve:
        kubeconfig: "{{ kubeconfig }}"
        nodename: "{{ inventory_hostname }}"
        wait: "{{ has_kubelet }}"

    - name: Restart the API server
      static_pod_cycle:
        name: api
      when: has_kubelet | bool

    - name: Wait for the API and the node
      wait_for_api:
        kubeconfig: "{{ kubeconfig }}"
        nodes: "{{ inventory_hostname }}"
      when: has_kubelet | bool
