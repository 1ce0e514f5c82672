---
# meta/argument_specs.yml describes these.
holdfast_upgrade_images_to: {}
holdfast_upgrade_images_rollback: true
holdfast_upgrade_images_auth_file: ""
holdfast_upgrade_images_snapshot_dest: /var/lib/holdfast/etcd-snapshots/
holdfast_upgrade_images_check_skew: true
