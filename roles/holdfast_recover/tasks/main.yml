---
- name: Check the kubelet's unit and the master
  ansible.builtin.include_role:
    name: holdfast
    tasks_from: require_kubelet

# One that hangs in start-up is already asking, and would ignore SIGTERM until systemd kills it.
- name: Make the kubelet ask for new certificates
  ansible.builtin.include_tasks: stop.yml
  when:
    - holdfast_host.kubelet.running
    - >-
      holdfast_recover_force | bool or not holdfast_host.kubelet.starting and
      (holdfast_host.kubelet.client_certificate != 'present' or holdfast_host.kubelet.serving_certificate != 'present')

- name: Start the kubelet and approve its requests
  ansible.builtin.include_role:
    name: holdfast_join
