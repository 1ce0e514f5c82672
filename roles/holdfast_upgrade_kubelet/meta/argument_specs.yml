---
argument_specs:
  main:
    short_description: Run your upgrade of the kubelet, and prove the node
    description:
      - Stops the static pods and the kubelet, runs your upgrade, and brings both back whether or not it worked.
      - Use it in a play with C(serial=1). The options of the roles C(holdfast), C(holdfast_wait) and C(holdfast_join) apply too.
    options:
      holdfast_upgrade_kubelet_command:
        description: The upgrade, as commands for C(/bin/sh -e) on the host. Give this or C(holdfast_upgrade_kubelet_tasks).
        type: str
        default: ""
      holdfast_upgrade_kubelet_tasks:
        description: The upgrade, as a file of tasks on the controller.
        type: str
        default: ""
      holdfast_upgrade_kubelet_check:
        description: >-
          A read-only shell command that succeeds once the upgrade is done. A host that passes it is not
          upgraded again, and one that fails it afterwards fails. It also runs in check mode.
        type: str
        default: ""
      holdfast_upgrade_kubelet_sandbox_image:
        description: The new kubelet's sandbox image, to have present before anything is stopped.
        type: str
        default: ""
      holdfast_upgrade_kubelet_auth_file:
        description: Registry credentials, as a path on the host. By default the kubelet's.
        type: str
        default: ""
      holdfast_upgrade_kubelet_check_credentials:
        description: Refuse a kubelet that would not start with working credentials.
        type: bool
        default: true
      holdfast_upgrade_kubelet_drain:
        description: Drain the node first, and lift that cordon last.
        type: bool
        default: false
      holdfast_upgrade_kubelet_stop_pods:
        description: Stop the static pods and the kubelet for the upgrade. C(auto) does so unless the host or the command has kubeadm.
        type: raw
        default: auto
