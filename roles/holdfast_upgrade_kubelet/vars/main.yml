---
# A relative path means what it does in the shell that started Ansible.
holdfast_upgrade_kubelet_file: "{{ holdfast_upgrade_kubelet_tasks | expanduser | realpath }}"
