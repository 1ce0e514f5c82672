---
# meta/argument_specs.yml describes these.
holdfast_recover_force: false
