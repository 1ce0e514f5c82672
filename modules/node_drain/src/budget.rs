//! A PodDisruptionBudget, and what its numbers mean for a drain.

use std::fmt;

use cluster::objects::{Condition, or_default};
use serde::Deserialize;
use serde_json::Value;

use crate::objects::{Metadata, Pod};
use crate::selector::Selector;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub metadata: Metadata,
    spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Option<Selector>,
    min_available: Value,
    max_unavailable: Value,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    observed_generation: i64,
    pub disruptions_allowed: i64,
    current_healthy: i64,
    desired_healthy: i64,
    expected_pods: i64,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl Budget {
    /// An empty selector takes every pod in `policy/v1`, and none in `v1beta1`.
    pub fn covers(&self, pod: &Pod, is_v1: bool) -> bool {
        let matches = |it: &Selector| (is_v1 || !it.is_empty()) && it.matches(&pod.metadata.labels);
        self.metadata.namespace == pod.metadata.namespace && self.spec.selector.as_ref().is_some_and(matches)
    }

    /// Whether the controller manager has worked its numbers out since it was last edited.
    pub fn is_current(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation
    }

    /// Why the controller manager cannot count its pods.
    pub fn sync_failure(&self) -> Option<&str> {
        Some(&self.status.conditions.iter().find(|it| it.reason == "SyncFailed")?.message)
    }

    /// How many pods may be away when all are healthy. `replicas` is how many their controller wants.
    pub fn slack(&self, replicas: Option<i64>) -> i64 {
        // A plain minAvailable counts the pods that exist, and a StatefulSet makes them one by one.
        let to_come = replicas.filter(|_| self.spec.min_available.is_i64()).unwrap_or(0);
        self.status.expected_pods.max(to_come) - self.status.desired_healthy
    }

    /// Whether it would keep this pod even with all its pods healthy.
    pub fn blocks_for_good(&self, pod: &Pod, replicas: Option<i64>) -> bool {
        let Self { spec, status, .. } = self;
        let has_enough = status.current_healthy >= status.desired_healthy && status.desired_healthy > 0;
        if !pod.is_ready() && (has_enough || spec.unhealthy_pod_eviction_policy == "AlwaysAllow") {
            return false;
        }
        if self.is_current() {
            return status.disruptions_allowed <= 0 && self.slack(replicas) <= 0;
        }
        self.sync_failure().is_some()
            || spec.max_unavailable == 0
            || spec.max_unavailable == "0%"
            || spec.min_available == "100%"
    }
}

/// Its name and its numbers.
impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rule, value) = match &self.spec.max_unavailable {
            Value::Null => ("minAvailable", &self.spec.min_available),
            value => ("maxUnavailable", value),
        };
        write!(f, "{} ({rule} {}", self.metadata, value.to_string().trim_matches('"'))?;
        let Status { current_healthy, expected_pods, desired_healthy, disruptions_allowed, .. } =
            &self.status;
        match self.sync_failure() {
            Some(why) => write!(f, "; its pods cannot be counted: {})", task::text::excerpt(why, 200)),
            None if !self.is_current() => f.write_str("; the controller manager has not counted its pods)"),
            None => write!(
                f,
                "; {current_healthy} of {expected_pods} pods healthy, {desired_healthy} needed, \
                 {disruptions_allowed} disruptions allowed)"
            ),
        }
    }
}
