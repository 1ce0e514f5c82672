---
argument_specs:
  main:
    short_description: Settings and host inspection shared by the other Holdfast roles
    description:
      - Detects the host's layout and sets the fact C(holdfast_host). Changes nothing.
      - An empty option is detected, or taken from the layout.
    options:
      holdfast_layout:
        description: Whose paths and unit names the host has, as the option C(layout) of C(node_info) names them.
        type: str
        default: auto
      holdfast_node_name:
        description: >-
          The host's name as a Node. By default C(openshift_kubelet_name_override), else the kubelet's
          own setting, else the host name.
        type: str
      holdfast_master:
        description: The inventory host that approves certificate requests. By default the first of the group C(masters).
        type: str
      holdfast_kubeconfig:
        description: An administrator's kubeconfig, as a path on the masters.
        type: str
        default: ""
      holdfast_api_host:
        description: Where a master reaches its own API server. By default its C(--bind-address), else 127.0.0.1.
        type: str
        default: ""
      holdfast_api_port:
        description: That server's port. By default its C(--secure-port).
        type: raw
        default: ""
      holdfast_manifest_dir:
        description: The directory of static-pod manifests.
        type: str
        default: ""
      holdfast_runtime_endpoint:
        description: The container runtime's socket.
        type: str
        default: ""
      holdfast_kubelet_unit:
        description: The kubelet's systemd unit.
        type: str
        default: ""
      holdfast_cert_dir:
        description: The kubelet's certificate directory.
        type: str
        default: ""
      holdfast_node_kubeconfig:
        description: The kubeconfig that the kubelet uses once it has joined.
        type: str
        default: ""
      holdfast_bootstrap_kubeconfig:
        description: The kubeconfig with which the kubelet asks for its first certificate.
        type: str
        default: ""
      holdfast_pod_timeout:
        description: The time for each stop, start, restart or replacement of static pods, in seconds or with units.
        type: raw
        default: 300
      holdfast_pod_stable_for:
        description: The time that new containers must stay up and pass their probes.
        type: raw
        default: 2
      holdfast_pod_preflight:
        description: Refuse to stop a pod that lacks an image, a volume or a file to come back with. etcd's quorum is checked either way.
        type: bool
        default: true
      holdfast_pull_timeout:
        description: The time for pulling images, beside C(holdfast_pod_timeout).
        type: raw
        default: 600
      holdfast_restart_dnsmasq:
        description: Restart dnsmasq on a master whose API is down because etcd's name does not resolve.
        type: bool
        default: false
      holdfast_drain_timeout:
        description: Seconds for one drain.
        type: raw
        default: 600
      holdfast_drain_force:
        description: Evict pods that no controller will replace.
        type: bool
        default: false
      holdfast_drain_delete_emptydir_data:
        description: Evict pods with an emptyDir volume.
        type: bool
        default: false
      holdfast_drain_grace_period:
        description: Seconds that each pod gets to end. By default its own.
        type: raw
        default: ""
      holdfast_drain_pod_selector:
        description: Evict only the pods that this label selector matches.
        type: str
        default: ""
      holdfast_drain_disable_eviction:
        description: Delete the pods, whatever their budgets say.
        type: bool
        default: false
      holdfast_drain_wait_for_budgets:
        description: Wait for a budget that allows no eviction, as its operator relaxes it after a cordon.
        type: bool
        default: false
      holdfast_drain_wait_for_volumes:
        description: Wait until the evicted pods' volumes have detached.
        type: bool
        default: false
      holdfast_drain_check_room:
        description: Refuse when a budget needs replacements that no other node would take.
        type: bool
        default: true
