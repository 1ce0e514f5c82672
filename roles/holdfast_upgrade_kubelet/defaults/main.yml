---
# meta/argument_specs.yml describes these.
holdfast_upgrade_kubelet_command: ""
holdfast_upgrade_kubelet_tasks: ""
holdfast_upgrade_kubelet_check: ""
holdfast_upgrade_kubelet_sandbox_image: ""
holdfast_upgrade_kubelet_auth_file: ""
holdfast_upgrade_kubelet_check_credentials: true
holdfast_upgrade_kubelet_drain: false
holdfast_upgrade_kubelet_stop_pods: auto
