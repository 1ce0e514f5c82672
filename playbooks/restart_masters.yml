---
# ansible-playbook -i HOSTS restart_masters.yml [-e holdfast_restart_components=api,controllers]
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: masters

- name: Restart the masters one at a time
  hosts: "{{ holdfast_hosts | default('masters') }}"
  # A batch in which every host fails ends the play, so the first failure halts it.
  serial: 1
  become: true
  gather_facts: false
  roles:
    - holdfast_restart
