# The least rights that node_drain needs, granted to the group holdfast:drainers.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-drainer
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # disable_eviction needs `delete` too.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Whether a DaemonSet still exists decides whether its pod stays.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  # A drain works without the next three, but cannot foresee that a pod with its own nodeName comes back, or
  # that a budget waits for replicas which do not exist yet.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  # Only to name a dead kubelet before its Node shows it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  # Only for wait_for_volumes.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-drainer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast-drainer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "holdfast:drainers"}
