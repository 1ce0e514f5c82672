---
# Where each kind of cluster keeps things. Components are in the order in which they are started.
holdfast_layouts:
  openshift3:
    kubeconfig: /etc/origin/master/admin.kubeconfig
    manifest_dir: /etc/origin/node/pods
    cert_dir: /etc/origin/node/certificates
    node_kubeconfig: /etc/origin/node/node.kubeconfig
    bootstrap_kubeconfig: /etc/origin/node/bootstrap.kubeconfig
    kubelet_units: [atomic-openshift-node, origin-node]
    components:
      - { name: etcd, file: etcd.yaml, pod: master-etcd }
      - { name: api, file: apiserver.yaml, pod: master-api }
      - { name: controllers, file: controller.yaml, pod: master-controllers }
    apis: [openshift]
    optional_apis: [metrics.k8s.io, servicecatalog.k8s.io]
  kubeadm:
    kubeconfig: /etc/kubernetes/admin.conf
    manifest_dir: /etc/kubernetes/manifests
    cert_dir: /var/lib/kubelet/pki
    node_kubeconfig: /etc/kubernetes/kubelet.conf
    bootstrap_kubeconfig: /etc/kubernetes/bootstrap-kubelet.conf
    kubelet_units: [kubelet]
    components:
      - { name: etcd, file: etcd.yaml, pod: etcd }
      - { name: api, file: kube-apiserver.yaml, pod: kube-apiserver }
      - { name: controllers, file: kube-controller-manager.yaml, pod: kube-controller-manager }
      - { name: scheduler, file: kube-scheduler.yaml, pod: kube-scheduler }
    apis: []
    optional_apis: []

# Scripts answer in "holdfast:KEY=VALUE" lines, since a login banner or a warning from sudo may
# come with their output.
holdfast_answer_pattern: "^holdfast:([a-z_]+)=(.*)$"
