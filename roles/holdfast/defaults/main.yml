---
# meta/argument_specs.yml describes these. An empty value means "find out".
holdfast_layout: auto
holdfast_node_name: "{{ openshift_kubelet_name_override | default('') }}"
holdfast_master: "{{ (groups['masters'] | default([]) + ['']) | first }}"
holdfast_kubeconfig: ""
holdfast_api_host: ""
holdfast_api_port: ""
holdfast_manifest_dir: ""
holdfast_runtime_endpoint: ""
holdfast_kubelet_unit: ""
holdfast_cert_dir: ""
holdfast_node_kubeconfig: ""
holdfast_bootstrap_kubeconfig: ""
holdfast_pod_timeout: 300
holdfast_pod_stable_for: 2
holdfast_pod_preflight: true
holdfast_pull_timeout: 600
holdfast_restart_dnsmasq: false
holdfast_drain_timeout: 600
holdfast_drain_force: false
holdfast_drain_delete_emptydir_data: false
holdfast_drain_grace_period: ""
holdfast_drain_pod_selector: ""
holdfast_drain_disable_eviction: false
holdfast_drain_wait_for_budgets: false
holdfast_drain_wait_for_volumes: false
holdfast_drain_check_room: true
