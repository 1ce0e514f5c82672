//! The static pods through which this host reaches the API.

use cluster::kubeconfig;

use crate::host::Host;
use crate::manifest::{Manifest, ManifestFile};
use crate::runtime::{Runtime, State};
use crate::sockets;

/// The first two hold an address and no port, so only their names tell.
const USUAL_NAMES: [&str; 4] = ["kube-vip", "keepalived", "haproxy", "nginx-proxy"];

/// Their files' names: those of the usual proxies, and of any pod that holds the port of the kubelet's server.
pub async fn api_proxies(host: &Host) -> Vec<String> {
    let others = host.manifests.files().filter(|file| file.component().is_none());
    let others = Vec::from_iter(others.filter_map(|file| Some((file, file.as_run()?))));
    if others.is_empty() {
        return Vec::new();
    }
    let listening = pods_on_api_port(host).await.unwrap_or_default();
    let is_proxy = |(_, pod): &&(&ManifestFile, Manifest)| {
        USUAL_NAMES.iter().any(|name| pod.name.contains(name))
            || listening.contains(&pod.pod_name(&host.kubelet.node_name))
    };
    others.iter().filter(is_proxy).map(|(file, _)| file.file_name()).collect()
}

async fn pods_on_api_port(host: &Host) -> Option<Vec<String>> {
    let port = kubeconfig::inspect(host.kubelet.kubeconfig.as_ref()?).ok()?.server?.port;
    let on_port = sockets::listeners().into_iter().filter(|listener| listener.address.port() == port);
    let owners = Vec::from_iter(on_port.filter_map(|listener| listener.owner()));
    owners.first()?;
    let mut containers = Runtime::detect(&host.kubelet).await.ok()?.containers().await.ok()?;
    containers.retain(|it| {
        it.state == State::Running && owners.iter().any(|owner| sockets::is_in_container(owner.pid, &it.id))
    });
    Some(containers.into_iter().map(|container| container.pod_name).collect())
}
