---
# meta/argument_specs.yml describes these.
holdfast_upgrade_version: ""
holdfast_upgrade_kubeadm_command: ""
holdfast_upgrade_kubelet_command: ""
holdfast_upgrade_kubeadm_args: []
holdfast_upgrade_drain: true
holdfast_upgrade_snapshot_dest: /var/lib/holdfast/etcd-snapshots/
holdfast_upgrade_force: false
holdfast_upgrade_auth_file: ""
holdfast_upgrade_timeout: 1200
