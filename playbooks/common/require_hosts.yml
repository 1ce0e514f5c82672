---
# Ansible reports success for a play that matches no host.
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Refuse a pattern that matches no host
      ansible.builtin.fail:
        msg: >-
          No host matches {{ holdfast_hosts | default(holdfast_usual_hosts) }}.
          Give an inventory with -i, or choose other hosts with -e holdfast_hosts=PATTERN.
      when: query('inventory_hostnames', holdfast_hosts | default(holdfast_usual_hosts)) | length == 0
