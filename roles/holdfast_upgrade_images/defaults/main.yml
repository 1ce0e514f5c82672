---
# meta/argument_specs.yml describes these.
holdfast_upgrade_images_to: {}
holdfast_upgrade_images_rollback: true
holdfast_upgrade_images_auth_file: ""
