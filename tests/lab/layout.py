"""The names, ports and paths of the two kinds of master, as their installers choose them."""

from dataclasses import dataclass

COMPONENTS = ("etcd", "api", "controllers")
PROGRAMS = {"etcd": "etcd", "api": "kube-apiserver", "controllers": "kube-controller-manager"}


@dataclass(frozen=True)
class Layout:
    """Certificates are named without their `.crt` or `.key`."""

    port: int
    controllers_port: int
    pods: dict[str, str]
    containers: dict[str, str]
    files: dict[str, str]
    config_dirs: tuple[str, ...]
    manifest_dir: str
    admin_kubeconfig: str
    controllers_kubeconfig: str
    admin: tuple[str, str]
    bootstrapper: tuple[str, str]
    kubelet_unit: str
    kubelet_root: str
    kubelet_config: str
    cert_dir: str
    node_kubeconfig: str
    bootstrap_kubeconfig: str
    node_ca: str
    runtime_unit: str
    runtime_socket: str
    ca: str
    api_server: str
    api_kubelet_client: str
    api_etcd_client: str
    api_etcd_ca: str
    service_accounts: str
    etcd_ca: str
    etcd_server: str
    etcd_peer: str

    def pod_name(self, component: str) -> str:
        """The manifest's name for the pod, to which the kubelet adds the node's."""
        return self.pods[component]

    def container_name(self, component: str) -> str:
        return self.containers[component]


LAYOUTS = {
    "kubeadm": Layout(
        port=6443,
        controllers_port=10257,
        pods=PROGRAMS,
        containers=PROGRAMS,
        files={component: f"{program}.yaml" for component, program in PROGRAMS.items()},
        config_dirs=("/etc/kubernetes",),
        manifest_dir="/etc/kubernetes/manifests",
        admin_kubeconfig="/etc/kubernetes/admin.conf",
        controllers_kubeconfig="/etc/kubernetes/controller-manager.conf",
        admin=("kubernetes-admin", "kubeadm:cluster-admins"),
        bootstrapper=("system:bootstrap:abcdef", "system:bootstrappers"),
        kubelet_unit="kubelet",
        kubelet_root="/var/lib/kubelet",
        kubelet_config="/var/lib/kubelet/config.yaml",
        cert_dir="/var/lib/kubelet/pki",
        node_kubeconfig="/etc/kubernetes/kubelet.conf",
        bootstrap_kubeconfig="/etc/kubernetes/bootstrap-kubelet.conf",
        node_ca="/etc/kubernetes/pki/ca",
        runtime_unit="containerd",
        runtime_socket="/run/containerd/containerd.sock",
        ca="/etc/kubernetes/pki/ca",
        api_server="/etc/kubernetes/pki/apiserver",
        api_kubelet_client="/etc/kubernetes/pki/apiserver-kubelet-client",
        api_etcd_client="/etc/kubernetes/pki/apiserver-etcd-client",
        api_etcd_ca="/etc/kubernetes/pki/etcd/ca",
        service_accounts="/etc/kubernetes/pki/sa",
        etcd_ca="/etc/kubernetes/pki/etcd/ca",
        etcd_server="/etc/kubernetes/pki/etcd/server",
        etcd_peer="/etc/kubernetes/pki/etcd/peer",
    ),
    "openshift3": Layout(
        port=8443,
        controllers_port=8444,
        pods={component: f"master-{component}" for component in COMPONENTS},
        containers={component: component for component in COMPONENTS},
        files={"etcd": "etcd.yaml", "api": "apiserver.yaml", "controllers": "controller.yaml"},
        config_dirs=("/etc/origin", "/etc/etcd"),
        manifest_dir="/etc/origin/node/pods",
        admin_kubeconfig="/etc/origin/master/admin.kubeconfig",
        controllers_kubeconfig="/etc/origin/master/openshift-master.kubeconfig",
        admin=("system:admin", "system:masters"),
        bootstrapper=(
            "system:serviceaccount:openshift-infra:node-bootstrapper",
            "system:serviceaccounts:openshift-infra",
        ),
        kubelet_unit="origin-node",
        kubelet_root="/var/lib/origin/openshift.local.volumes",
        kubelet_config="/etc/origin/node/node-config.yaml",
        cert_dir="/etc/origin/node/certificates",
        node_kubeconfig="/etc/origin/node/node.kubeconfig",
        bootstrap_kubeconfig="/etc/origin/node/bootstrap.kubeconfig",
        node_ca="/etc/origin/node/client-ca",
        runtime_unit="docker",
        runtime_socket="/run/docker.sock",
        ca="/etc/origin/master/ca",
        api_server="/etc/origin/master/master.server",
        api_kubelet_client="/etc/origin/master/master.kubelet-client",
        api_etcd_client="/etc/origin/master/master.etcd-client",
        api_etcd_ca="/etc/origin/master/master.etcd-ca",
        service_accounts="/etc/origin/master/serviceaccounts",
        etcd_ca="/etc/etcd/ca",
        etcd_server="/etc/etcd/server",
        etcd_peer="/etc/etcd/peer",
    ),
}
KINDS = tuple(LAYOUTS)
