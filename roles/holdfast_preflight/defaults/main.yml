---
# meta/argument_specs.yml describes these.
holdfast_preflight_skip: []
holdfast_preflight_timeout: 20
