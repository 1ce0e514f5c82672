# The least rights that oc_csr_approve needs, granted to the group holdfast:csr-approvers.
# Read docs/threat-model.md first: whoever may approve CSRs can create node identities.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-csr-approver
rules:
  # `get` reads a CSR again after a conflict.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  # Checked from Kubernetes 1.18 on.
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames:
      - kubernetes.io/kube-apiserver-client-kubelet
      - kubernetes.io/kubelet-serving
    verbs: [approve]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # For the kubelet's /healthz, but it opens the kubelet's whole API. Narrow it with
  # `resourceNames`, or leave it out and use `wait: false`.
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-csr-approver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast-csr-approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "holdfast:csr-approvers"}
---
# The API's service IP, which no serving certificate may hold.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-csr-approver
  namespace: default
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-csr-approver
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: holdfast-csr-approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "holdfast:csr-approvers"}
---
# The kubelets' heartbeats. OpenShift 3 has no such namespace, and needs neither of these two.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-csr-approver
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-csr-approver
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: holdfast-csr-approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "holdfast:csr-approvers"}
