//! The fields of pods and nodes that a drain reads.

use std::collections::BTreeMap;
use std::fmt;

use cluster::objects::{Condition, or_default};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::selector::{Labels, Selector};

/// What the node controller adds to a cordoned node, and the scheduler assumes there.
pub const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: Labels,
    pub annotations: Annotations,
    pub owner_references: Vec<OwnerReference>,
    pub finalizers: Vec<String>,
    /// When the grace period ends.
    pub deletion_timestamp: Option<Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub managed_fields: Vec<ManagedFields>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
    #[serde(rename = "holdfast/cordon")]
    pub cordon: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedFields {
    pub manager: String,
    fields_v1: Fields,
}

#[derive(Debug, Default, Deserialize)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Option<Box<Fields>>,
    #[serde(rename = "f:unschedulable")]
    unschedulable: Option<IgnoredAny>,
}

impl ManagedFields {
    pub fn holds_cordon(&self) -> bool {
        self.fields_v1.spec.as_ref().is_some_and(|spec| spec.unschedulable.is_some())
    }
}

impl fmt::Display for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub volumes: Vec<Volume>,
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
    affinity: Affinity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    pub empty_dir: Option<IgnoredAny>,
    pub ephemeral: Option<IgnoredAny>,
    pub persistent_volume_claim: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: BTreeMap<String, Vec<Selector>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: Value,
}

impl Pod {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_ready(&self) -> bool {
        is_ready(&self.status.conditions)
    }

    /// Whether the API holds its eviction to a budget.
    pub fn counts_for_budgets(&self) -> bool {
        !self.is_finished() && !self.is_terminating() && self.status.phase != "Pending"
    }

    /// The scheduler's words, if it has found no node for it.
    pub fn unschedulable(&self) -> Option<&str> {
        let refusal =
            self.status.conditions.iter().find(|it| it.kind == "PodScheduled" && it.status == "False");
        Some(&refusal?.message)
    }

    /// Such as `CrashLoopBackOff`.
    pub fn why_unready(&self) -> &str {
        let waiting =
            self.status.container_statuses.iter().find_map(|it| it.state["waiting"]["reason"].as_str());
        waiting.unwrap_or(if self.status.phase == "Running" { "not Ready" } else { &self.status.phase })
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.spec.tolerations.iter().any(|it| {
            (it.effect.is_empty() || it.effect == taint.effect)
                && (it.key.is_empty() || it.key == taint.key)
                && (it.operator == "Exists" || it.value == taint.value)
        })
    }

    pub fn tolerates_cordon(&self) -> bool {
        self.tolerates(&Taint { key: CORDON_TAINT.into(), effect: "NoSchedule".into(), ..Taint::default() })
    }

    /// A node must match one of these, if there are any.
    pub fn node_terms(&self) -> Vec<&Selector> {
        let required = &self.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution;
        required.values().flatten().collect()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Metadata,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    pub volumes_attached: Vec<AttachedVolume>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AttachedVolume {
    pub name: String,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        is_ready(&self.status.conditions)
    }
}

fn is_ready(conditions: &[Condition]) -> bool {
    conditions.iter().any(|it| it.kind == "Ready" && it.status == "True")
}
