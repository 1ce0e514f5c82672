//! The few fields of the API's objects that are read, in the shape that every version from 1.9 on has in common.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

/// Go writes an empty list as `null`.
pub fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(input).map(Option::unwrap_or_default)
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub creation_timestamp: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_heartbeat_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Csr {
    pub metadata: Metadata,
    pub spec: CsrSpec,
    #[serde(deserialize_with = "or_default")]
    pub status: CsrStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsrSpec {
    #[serde(deserialize_with = "or_default")]
    pub request: String,
    pub signer_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub usages: Vec<String>,
    pub username: String,
    #[serde(deserialize_with = "or_default")]
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CsrStatus {
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    pub certificate: String,
}

/// How far a certificate request has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pending,
    Denied,
    /// Waiting for the signer.
    Approved,
    /// The signer gave up on it.
    Failed,
    Issued,
}

impl CsrStatus {
    pub fn stage(&self) -> Stage {
        let has = |kind| self.condition(kind).is_some();
        match () {
            () if self.is_pending() => Stage::Pending,
            () if has("Denied") => Stage::Denied,
            () if has("Failed") => Stage::Failed,
            () if self.certificate.is_empty() => Stage::Approved,
            () => Stage::Issued,
        }
    }

    /// What whoever denied it, or failed on it, said: in brackets after a space, or nothing.
    pub fn verdict(&self) -> String {
        let condition = self.condition("Denied").or(self.condition("Failed"));
        match condition.map(|it| task::text::excerpt(&format!("{} {}", it.reason, it.message), 200)) {
            Some(words) if !words.is_empty() => format!(" ({words})"),
            _ => String::new(),
        }
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.kind == kind)
    }

    pub fn is_pending(&self) -> bool {
        let decided = ["Approved", "Denied", "Failed"].map(|kind| self.condition(kind).is_some());
        self.certificate.is_empty() && !decided.contains(&true)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Metadata,
    pub status: NodeStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    #[serde(deserialize_with = "or_default")]
    pub addresses: Vec<NodeAddress>,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    pub node_info: NodeInfo,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeAddress {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: String,
}

impl Node {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.kind == kind)
    }

    /// Only the kubelet moves the time on `Ready`; other agents keep conditions of their own. Where
    /// no kubelet ever did, the node controller fills in the Node's creation.
    pub fn heartbeat(&self) -> Option<Timestamp> {
        self.condition("Ready").filter(|it| it.reason != "NodeStatusNeverUpdated")?.last_heartbeat_time
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub metadata: Metadata,
    pub spec: LeaseSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    pub renew_time: Option<Timestamp>,
    pub lease_duration_seconds: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub spec: ServiceSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    #[serde(rename = "clusterIP")]
    pub cluster_ip: String,
    #[serde(rename = "clusterIPs", deserialize_with = "or_default")]
    pub cluster_ips: Vec<String>,
}
