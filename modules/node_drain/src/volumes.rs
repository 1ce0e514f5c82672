//! The volumes that are still attached to the node for no pod that stays.

use cluster::{ApiError, Client, Resource, watcher};
use serde_json::Value;

use crate::objects::{Node, Pod};
use crate::options::Options;
use crate::watches;

/// Where each kind of PersistentVolume has the ID that its attachment's name ends in.
const ID_FIELDS: [&str; 6] = ["volumeHandle", "volumeID", "pdName", "diskName", "volumePath", "image"];

pub async fn lingering(client: &Client, options: &Options, node: &Node) -> Result<Vec<String>, ApiError> {
    let mut attached = Vec::from_iter(node.status.volumes_attached.iter().map(|volume| volume.name.clone()));
    if attached.is_empty() {
        return Ok(attached);
    }
    let all = watcher::Config { label_selector: None, ..watches::pods_of_node(options) };
    for pod in watcher::list::<Pod>(client, &Resource::pods(), all, |pod| !pod.is_finished()).await? {
        for claim in claims(&pod) {
            for id in ids(client, &pod.metadata.namespace, &claim).await? {
                attached.retain(|name| {
                    !name.strip_suffix(&id).is_some_and(|start| start.ends_with(['^', '/', ':']))
                });
            }
        }
    }
    Ok(attached)
}

fn claims(pod: &Pod) -> impl Iterator<Item = String> {
    pod.spec.volumes.iter().filter_map(|volume| match &volume.persistent_volume_claim {
        Some(claim) => claim["claimName"].as_str().map(str::to_owned),
        None => volume.ephemeral.map(|_| format!("{}-{}", pod.metadata.name, volume.name)),
    })
}

async fn ids(client: &Client, namespace: &str, claim: &str) -> Result<Vec<String>, ApiError> {
    let claims = Resource::new("", &["v1"], "persistentvolumeclaims").in_namespace(namespace);
    let claim = client.find::<Value>(&claims.object_path(claim)).await?.unwrap_or_default();
    let Some(name) = claim["spec"]["volumeName"].as_str() else { return Ok(Vec::new()) };
    let path = Resource::new("", &["v1"], "persistentvolumes").object_path(name);
    let volume = client.find::<Value>(&path).await?.unwrap_or_default();
    let sources = volume["spec"].as_object().into_iter().flat_map(|spec| spec.values());
    let ids = sources.flat_map(|source| ID_FIELDS.iter().filter_map(|field| source[field].as_str()));
    // A volume that was migrated to CSI keeps only the last part.
    Ok(ids.filter_map(|id| id.rsplit('/').next()).map(str::to_owned).collect())
}
