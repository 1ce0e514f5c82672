apiVersion: v1
kind: Pod
metadata: {name: kube-apiserver, namespace: kube-system, labels: &l {component: kube-apiserver}, annotations: *l}
spec:
  containers:
  - name: api
    image: "api:v1.34.3" # pinned
    command:
    - kube-apiserver
    - --v=2
    - --profiling
    - '--token=$(TOKEN)'
    env: [{name: TOKEN, value: s3cr3t}]
    readinessProbe: {httpGet: {port: 6443, path: /readyz}}
