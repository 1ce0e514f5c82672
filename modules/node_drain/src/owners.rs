//! The controllers of the node's pods, each asked for once.

use std::collections::BTreeMap;

use cluster::{ApiError, Client, path};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::objects::{OwnerReference, Pod};

const AT_ONCE: usize = 16;

/// The default is a controller that cannot be looked at.
#[derive(Clone, Copy, Debug, Default)]
pub struct Owner {
    pub is_gone: bool,
    pub replicas: Option<i64>,
    /// Its template names a node, so its pods pass the scheduler by.
    pub is_pinned: bool,
}

/// By UID.
#[derive(Debug, Default)]
pub struct Owners(pub BTreeMap<String, Owner>);

impl Owners {
    pub fn of(&self, pod: &Pod) -> Owner {
        pod.controller().and_then(|owner| self.0.get(&owner.uid)).copied().unwrap_or_default()
    }

    pub async fn learn(&mut self, client: &Client, pods: impl Iterator<Item = &Pod>) -> Result<(), ApiError> {
        let new = pods.filter_map(|pod| Some((pod.controller()?, &pod.metadata.namespace)));
        let new = new.filter(|(owner, _)| !self.0.contains_key(&owner.uid));
        let new: BTreeMap<_, _> = new.map(|(owner, namespace)| (&owner.uid, (owner, namespace))).collect();
        let mut answers = stream::iter(new.into_values())
            .map(async |(owner, namespace)| (owner, look_up(client, namespace, owner).await))
            .buffer_unordered(AT_ONCE);
        while let Some((owner, answer)) = answers.next().await {
            self.0.insert(owner.uid.clone(), answer?);
        }
        Ok(())
    }
}

async fn look_up(client: &Client, namespace: &str, owner: &OwnerReference) -> Result<Owner, ApiError> {
    let (group, plural) = match (owner.api_version.split('/').next(), owner.kind.as_str()) {
        (Some("apps" | "extensions"), "DaemonSet") => ("apis/apps/v1", "daemonsets"),
        (Some("apps" | "extensions"), "ReplicaSet") => ("apis/apps/v1", "replicasets"),
        (Some("apps"), "StatefulSet") => ("apis/apps/v1", "statefulsets"),
        (Some("batch"), "Job") => ("apis/batch/v1", "jobs"),
        (Some("v1"), "ReplicationController") => ("api/v1", "replicationcontrollers"),
        _ => return Ok(Owner::default()),
    };
    let path =
        format!("/{group}/namespaces/{}/{plural}/{}", path::escape(namespace), path::escape(&owner.name));
    match client.find::<Value>(&path).await {
        Ok(None) => Ok(Owner { is_gone: true, ..Owner::default() }),
        Ok(Some(found)) => Ok(Owner {
            is_gone: false,
            replicas: found["spec"]["replicas"].as_i64(),
            is_pinned: found["spec"]["template"]["spec"]["nodeName"].is_string(),
        }),
        // Only a DaemonSet decides whether its pod is evicted.
        Err(error) if error.status() == Some(403) && plural != "daemonsets" => Ok(Owner::default()),
        Err(error) => Err(error),
    }
}
