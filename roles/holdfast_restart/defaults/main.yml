---
# meta/argument_specs.yml describes these.
holdfast_restart_components: "{{ holdfast_host.components | default([]) | map(attribute='file') | list }}"
