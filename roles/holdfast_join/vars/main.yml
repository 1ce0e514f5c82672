---
# Hosts that skipped this role have not been inspected, and are not approved.
holdfast_join_names: >-
  {{ ansible_play_batch | map('extract', hostvars) | selectattr('holdfast_join_name', 'defined')
  | map(attribute='holdfast_join_name') | list }}
