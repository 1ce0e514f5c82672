//! Which versions a cluster runs, by its API's word.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use task::yaml;

use crate::client::Client;
use crate::error::ApiError;
use crate::objects::Node;
use crate::resource::Resource;
use crate::version::Version;
use crate::watcher::{self, Config};

const KUBEADM_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config";

#[derive(Clone, Debug, Default)]
pub struct Versions {
    /// The one in kubeadm's configuration.
    pub configured: Option<Version>,
    pub nodes: BTreeMap<String, NodeVersions>,
}

/// `None` for a component that the node lacks, or whose tag does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct NodeVersions {
    pub is_master: bool,
    pub kubelet: Option<Version>,
    pub api: Option<Version>,
    pub controllers: Option<Version>,
    pub scheduler: Option<Version>,
}

#[derive(Deserialize)]
struct Pod {
    metadata: Value,
    spec: Value,
}

impl Versions {
    pub async fn read(client: &Client) -> Result<Self, ApiError> {
        let configured = kubeadm_configuration(client).await?.as_ref().and_then(configured_version);
        let mut versions = Self { configured, ..Self::default() };
        for node in watcher::list::<Node>(client, &Resource::nodes(), Config::default(), |_| true).await? {
            let kubelet = Version::parse(&node.status.node_info.kubelet_version);
            versions.nodes.insert(node.metadata.name, NodeVersions { kubelet, ..NodeVersions::default() });
        }
        let pods = Resource::pods().in_namespace("kube-system");
        let is_static = |pod: &Pod| pod.metadata["annotations"]["kubernetes.io/config.mirror"].is_string();
        for Pod { metadata, spec } in watcher::list(client, &pods, Config::default(), is_static).await? {
            let Some(node) = spec["nodeName"].as_str().and_then(|name| versions.nodes.get_mut(name)) else {
                continue;
            };
            let version = spec["containers"][0]["image"].as_str().and_then(Version::of_image);
            let labels = &metadata["labels"];
            match labels["component"].as_str().or(labels["openshift.io/component"].as_str()) {
                Some("kube-apiserver" | "api") => (node.is_master, node.api) = (true, version),
                Some("kube-controller-manager" | "controllers") => node.controllers = version,
                Some("kube-scheduler") => node.scheduler = version,
                _ => {}
            }
        }
        Ok(versions)
    }
}

impl NodeVersions {
    /// Those that are known, each with its name in a sentence.
    pub fn known(&self) -> impl Iterator<Item = (&'static str, Version)> + use<> {
        let all = [
            ("API server", self.api),
            ("controller manager", self.controllers),
            ("scheduler", self.scheduler),
            ("kubelet", self.kubelet),
        ];
        all.into_iter().filter_map(|(name, version)| Some((name, version?)))
    }
}

/// kubeadm's `ClusterConfiguration`, where kubeadm manages the cluster.
pub async fn kubeadm_configuration(client: &Client) -> Result<Option<Value>, ApiError> {
    let map = client.find::<Value>(KUBEADM_CONFIG).await?.unwrap_or_default();
    let text = map["data"]["ClusterConfiguration"].as_str();
    Ok(text.and_then(|text| yaml::documents(text).ok()?.pop()).filter(Value::is_object))
}

pub fn configured_version(configuration: &Value) -> Option<Version> {
    Version::parse(configuration["kubernetesVersion"].as_str()?)
}
