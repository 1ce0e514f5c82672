---
# ansible-playbook -i HOSTS upgrade_images.yml -e '{"holdfast_upgrade_images_to": {"api": "IMAGE"}}'
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: masters

- name: Upgrade the masters' images one master at a time
  hosts: "{{ holdfast_hosts | default('masters') }}"
  # A batch in which every host fails ends the play, so the first failure halts it.
  serial: 1
  become: true
  gather_facts: false
  roles:
    - holdfast_upgrade_images
