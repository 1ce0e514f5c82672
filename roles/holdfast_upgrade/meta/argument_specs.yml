---
argument_specs:
  main:
    short_description: Upgrade a kubeadm cluster
    description:
      - These tasks check and prepare all hosts. The playbook C(upgrade_cluster.yml) goes on with the others, host by host.
      - The options of the roles C(holdfast), C(holdfast_preflight) and C(holdfast_wait) apply too.
    options:
      holdfast_upgrade_version:
        description: The release to go to, such as C(v1.34.3).
        type: raw
        default: ""
      holdfast_upgrade_kubeadm_command:
        description: Commands for C(/bin/sh -e) that install that kubeadm, where it is not yet.
        type: str
        default: ""
      holdfast_upgrade_kubelet_command:
        description: Commands for C(/bin/sh -e) that install that kubelet.
        type: str
        default: ""
      holdfast_upgrade_kubeadm_args:
        description: More arguments for C(kubeadm upgrade), as a list or as one text.
        type: raw
        default: []
      holdfast_upgrade_drain:
        description: Drain each node before its kubelet is upgraded.
        type: bool
        default: true
      holdfast_upgrade_snapshot_dest:
        description: Where on the first master the snapshot goes. Empty takes none.
        type: str
        default: /var/lib/holdfast/etcd-snapshots/
      holdfast_upgrade_force:
        description: Go on although kubeadm would undo a vital setting.
        type: bool
        default: false
      holdfast_upgrade_auth_file:
        description: Registry credentials, as a path on the hosts. By default the kubelet's.
        type: str
        default: ""
      holdfast_upgrade_timeout:
        description: Seconds for one run of kubeadm.
        type: raw
        default: 1200
