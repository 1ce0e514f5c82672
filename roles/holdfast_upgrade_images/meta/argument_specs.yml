---
argument_specs:
  main:
    short_description: Move this master's control-plane pods to new images, with rollback
    description:
      - Changes only the image in each manifest, etcd first, and then runs C(holdfast_wait). Use it in a play with C(serial=1).
      - The options of the roles C(holdfast) and C(holdfast_wait) apply too.
    options:
      holdfast_upgrade_images_to:
        description: The new image of each component to upgrade, out of etcd, api, controllers and scheduler. Must not be empty.
        type: dict
        default: {}
      holdfast_upgrade_images_rollback:
        description: After a failure, put this master's old manifests back. Never that of etcd, whose data may be migrated.
        type: bool
        default: true
      holdfast_upgrade_images_auth_file:
        description: Registry credentials, as a path on the master. By default the kubelet's.
        type: str
        default: ""
      holdfast_upgrade_images_snapshot_dest:
        description: Where on the master a snapshot is written before etcd's image changes. Empty takes none.
        type: str
        default: /var/lib/holdfast/etcd-snapshots/
      holdfast_upgrade_images_check_skew:
        description: Refuse images whose tags tell of a version skew that Kubernetes forbids.
        type: bool
        default: true
