---
# meta/argument_specs.yml describes these.
holdfast_diagnose_dest: holdfast-bundles
holdfast_diagnose_executable: ""
holdfast_diagnose_fail: true
