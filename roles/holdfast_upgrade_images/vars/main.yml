---
holdfast_upgrade_images_components: "{{ holdfast_host.components | selectattr('name', 'in', holdfast_upgrade_images_to) | list }}"
holdfast_upgrade_images_reference: '^[A-Za-z0-9][A-Za-z0-9._:/@-]*\Z'

# The manifest is edited as text, so that its comments and layout stay. These surround the image's
# name, in YAML and in JSON.
holdfast_upgrade_images_before: '(\bimage["'']?\s*:\s*["'']?)'
holdfast_upgrade_images_after: '(?=["''\s,}]|\Z)'
holdfast_upgrade_images_keep_before: '\g<1>'

# These describe the component in `item`. A final `string` keeps Ansible 2.9 from turning JSON text
# into a dictionary.
holdfast_upgrade_images_old: >-
  {{ holdfast_upgrade_images_manifests.results | selectattr('item.name', 'equalto', item.name) | map(attribute='stdout')
  | first | regex_findall('holdfast:([A-Za-z0-9+/=]*)') | first | b64decode | string }}
holdfast_upgrade_images_old_image: "{{ (holdfast_upgrade_images_old | from_yaml).spec.containers[0].image | default('') }}"
holdfast_upgrade_images_new: >-
  {{ holdfast_upgrade_images_old | regex_replace(
  holdfast_upgrade_images_before ~ holdfast_upgrade_images_old_image | regex_escape ~ holdfast_upgrade_images_after,
  holdfast_upgrade_images_keep_before ~ holdfast_upgrade_images_to[item.name]) | string }}
holdfast_upgrade_images_new_image: "{{ (holdfast_upgrade_images_new | from_yaml).spec.containers[0].image | default('') }}"
