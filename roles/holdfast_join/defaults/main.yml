---
# meta/argument_specs.yml describes these.
holdfast_join_bootstrap_src: ""
holdfast_join_timeout: 360
holdfast_join_requestors: []
holdfast_join_extra_sans: []
holdfast_join_wait_ready: true
