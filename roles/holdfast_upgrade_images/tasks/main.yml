---
- name: Refuse to run without images
  ansible.builtin.fail:
    msg: >-
      Set holdfast_upgrade_images_to to a mapping from component to image, such as
      -e '{"holdfast_upgrade_images_to": {"api": "REGISTRY/IMAGE:TAG"}}'.
  when: holdfast_upgrade_images_to is not mapping or holdfast_upgrade_images_to | length == 0

- name: Refuse a component that this host lacks
  ansible.builtin.fail:
    msg: >-
      {{ holdfast_host.paths.manifest_dir }} has no manifest for {{ holdfast_upgrade_images_unknown | join(', ') }}.
      This host's components are: {{ holdfast_upgrade_images_known | join(', ') or 'none' }}.
  vars:
    holdfast_upgrade_images_known: "{{ holdfast_host.components | map(attribute='name') | list }}"
    holdfast_upgrade_images_unknown: "{{ holdfast_upgrade_images_to | reject('in', holdfast_upgrade_images_known) | list }}"
  when: holdfast_upgrade_images_unknown | length > 0

# The module would take an empty value for none. It judges the others itself.
- name: Refuse what is not an image's name
  ansible.builtin.fail:
    msg: "The value for {{ item.key }} in holdfast_upgrade_images_to is not an image's name: {{ item.value | to_json }}."
  loop: "{{ holdfast_upgrade_images_to | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  when: item.value is not string or item.value.split() != [item.value]

- name: Hold the tags to the skew policy
  version_skew:
    images: "{{ holdfast_upgrade_images_to }}"
    kubeconfig: "{{ holdfast_host.paths.kubeconfig | default(omit, true) }}"
    manifest_dir: "{{ holdfast_host.paths.manifest_dir }}"
  register: holdfast_upgrade_images_skew
  failed_when: holdfast_upgrade_images_skew is failed and holdfast_upgrade_images_check_skew | bool

- name: Refuse a component that cannot be upgraded, before any is
  static_pod_cycle:
    name: "{{ item.file }}"
    state: started
    image: "{{ holdfast_upgrade_images_to[item.name] }}"
    all_containers: true
    rollback: "{{ omit if holdfast_upgrade_images_rollback | bool else false }}"
    manifest_dir: "{{ holdfast_host.paths.manifest_dir }}"
    runtime_endpoint: "{{ holdfast_runtime_endpoint | default(omit, true) }}"
    preflight: "{{ holdfast_pod_preflight }}"
    timeout: "{{ holdfast_pod_timeout }}"
    stable_for: "{{ holdfast_pod_stable_for }}"
  loop: "{{ holdfast_upgrade_images_components }}"
  loop_control:
    label: "{{ item.name }}"
  check_mode: true
  diff: false
  changed_when: false
  when: not ansible_check_mode

- name: Take a snapshot before etcd's image changes
  etcd_snapshot:
    dest: "{{ holdfast_upgrade_images_snapshot_dest }}"
    manifest_dir: "{{ holdfast_host.paths.manifest_dir }}"
  register: holdfast_upgrade_images_snapshot
  when:
    - holdfast_upgrade_images_snapshot_dest | length > 0 and 'etcd' in holdfast_upgrade_images_to
    - holdfast_upgrade_images_to.etcd not in holdfast_host.components | selectattr('name', 'equalto', 'etcd') | map(attribute='image')

- name: Begin the list of what to roll back
  ansible.builtin.set_fact:
    holdfast_upgrade_images_done: []

- name: Upgrade this master
  block:
    # A loop on the module itself would go on after a failure.
    - name: Upgrade one component after the other
      ansible.builtin.include_tasks: upgrade.yml
      loop: "{{ holdfast_upgrade_images_components }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Wait for the control plane
      ansible.builtin.include_role:
        name: holdfast_wait
      when: holdfast_host.is_master and not ansible_check_mode

  rescue:
    - name: Roll back
      ansible.builtin.import_tasks: rollback.yml
