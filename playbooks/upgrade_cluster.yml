---
# ansible-playbook -i HOSTS upgrade_cluster.yml -e @upgrade.yml
- name: Check the inventory
  import_playbook: common/require_hosts.yml
  vars:
    holdfast_usual_hosts: masters

- name: Check and prepare every host
  hosts: "{{ holdfast_hosts | default('~(masters|nodes)$') }}"
  any_errors_fatal: true
  become: true
  gather_facts: false
  roles:
    - holdfast_upgrade

# A batch in which every host fails ends the run, so the first failure halts it.
- name: Upgrade the control planes
  hosts: "{{ holdfast_hosts | default('~(masters|nodes)$') }}"
  serial: 1
  become: true
  gather_facts: false
  tasks:
    - name: Upgrade the control planes
      ansible.builtin.include_role:
        name: holdfast_upgrade
        tasks_from: control_plane
      when: holdfast_host.is_master and holdfast_upgrade_is_due | bool and not ansible_check_mode

- name: Upgrade the masters' kubelets
  hosts: "{{ holdfast_hosts | default('~(masters|nodes)$') }}"
  serial: 1
  become: true
  gather_facts: false
  tasks:
    - name: Upgrade the masters' kubelets
      ansible.builtin.include_role:
        name: holdfast_upgrade
        tasks_from: node
      when: holdfast_host.is_master and holdfast_upgrade_is_due | bool and not ansible_check_mode

- name: Upgrade the workers
  hosts: "{{ holdfast_hosts | default('~(masters|nodes)$') }}"
  serial: 1
  become: true
  gather_facts: false
  tasks:
    - name: Upgrade the workers
      ansible.builtin.include_role:
        name: holdfast_upgrade
        tasks_from: node
      when: not holdfast_host.is_master and holdfast_upgrade_is_due | bool and not ansible_check_mode

- name: Prove the whole
  hosts: "{{ holdfast_hosts | default('~(masters|nodes)$') }}"
  any_errors_fatal: true
  become: true
  gather_facts: false
  tasks:
    - name: Prove the whole
      ansible.builtin.include_role:
        name: holdfast_upgrade
        tasks_from: verify
      when: not ansible_check_mode
