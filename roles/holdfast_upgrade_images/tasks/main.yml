---
- name: Refuse to run without images
  ansible.builtin.fail:
    msg: >-
      Set holdfast_upgrade_images_to to a mapping from component to image, such as
      -e '{"holdfast_upgrade_images_to": {"api": "registry.k8s.io/kube-apiserver:v1.34.3"}}'.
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

- name: Refuse what is not an image's name
  ansible.builtin.fail:
    msg: "The value for {{ item.key }} in holdfast_upgrade_images_to is not an image's name: {{ item.value | to_json }}."
  loop: "{{ holdfast_upgrade_images_to | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  when: item.value is not string or item.value is not match(holdfast_upgrade_images_reference)

- name: Read the manifests
  ansible.builtin.raw: >-
    cd {{ holdfast_host.paths.manifest_dir | quote }} &&
    { test -f {{ item.file }} || cd {{ (holdfast_host.paths.manifest_dir ~ '.parked') | quote }}; } &&
    text=$(base64 < {{ item.file }}) && echo "holdfast:$text" | tr -d '\n'
  loop: "{{ holdfast_upgrade_images_components }}"
  register: holdfast_upgrade_images_manifests
  check_mode: false
  changed_when: false
  no_log: true # A manifest may hold a password.

- name: Refuse a manifest whose image cannot be replaced
  ansible.builtin.fail:
    msg: >-
      {{ item.file }} does not give its first container's image on a plain `image: NAME` line.
      Write it so, or pass a whole new manifest to static_pod_cycle.
  loop: "{{ holdfast_upgrade_images_components }}"
  loop_control:
    label: "{{ item.name }}"
  when: not holdfast_upgrade_images_old_image or holdfast_upgrade_images_new_image != holdfast_upgrade_images_to[item.name]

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
