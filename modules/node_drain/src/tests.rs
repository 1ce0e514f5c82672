//! The decisions, by table.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::budget::Budget;
use crate::objects::{Node, Pod};
use crate::options::Options;
use crate::owners::Owners;
use crate::queue::Queue;
use crate::room;
use crate::view::View;

fn typed<T: DeserializeOwned>(value: Value) -> Rc<T> {
    Rc::new(serde_json::from_value(value).unwrap())
}

fn pod(name: &str, is_ready: bool, spec: Value) -> Rc<Pod> {
    let owner = json!({"kind": "ReplicaSet", "uid": "set", "controller": true});
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    typed(json!({
        "metadata": {"name": name, "uid": name, "labels": {"app": "web"}, "ownerReferences": [owner]},
        "spec": spec,
        "status": {"phase": "Running", "conditions": [ready]},
    }))
}

/// The numbers are: healthy, expected, desired.
fn budget(mut spec: Value, [healthy, expected, desired]: [i64; 3]) -> Rc<Budget> {
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    let status = json!({
        "currentHealthy": healthy,
        "expectedPods": expected,
        "desiredHealthy": desired,
        "disruptionsAllowed": (healthy - desired).max(0),
    });
    typed(
        json!({"metadata": {"uid": "b", "resourceVersion": healthy.to_string()}, "spec": spec, "status": status}),
    )
}

#[test]
fn only_a_budget_that_waiting_cannot_help_blocks_for_good() {
    let always = json!({"maxUnavailable": 0, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    for (spec, numbers, is_ready, replicas, blocks) in [
        (json!({"maxUnavailable": 0}), [3, 3, 3], true, 3, true),
        (json!({"minAvailable": "100%"}), [2, 2, 2], true, 3, true),
        (json!({"minAvailable": 3}), [2, 3, 3], true, 3, true),
        (json!({"minAvailable": 2}), [2, 3, 2], true, 3, false),
        // A StatefulSet whose third pod waits for its second.
        (json!({"minAvailable": 2}), [1, 2, 2], true, 3, false),
        (json!({"maxUnavailable": 0}), [2, 3, 3], false, 3, true),
        (always.clone(), [2, 3, 3], false, 3, false),
        (always, [2, 3, 3], true, 3, true),
    ] {
        let budget = budget(spec, numbers);
        assert_eq!(
            budget.blocks_for_good(&pod("a", is_ready, json!({})), Some(replicas)),
            blocks,
            "{budget}"
        );
    }
}

#[test]
fn an_empty_selector_means_all_pods_only_in_v1() {
    let (empty, none) = (typed::<Budget>(json!({"spec": {"selector": {}}})), typed::<Budget>(json!({})));
    let pod = pod("a", true, json!({}));
    assert_eq!(
        [empty.covers(&pod, true), empty.covers(&pod, false), none.covers(&pod, true)],
        [true, false, false]
    );
}

#[test]
fn a_budgets_pods_go_one_by_one_and_as_soon_as_it_has_room() {
    let (options, owners, now) = (Options::default(), Owners::default(), Instant::now());
    let pods = vec![pod("a", true, json!({})), pod("b", true, json!({}))];
    let view = |healthy| {
        let budgets = vec![budget(json!({"maxUnavailable": 2}), [healthy, 4, 2])];
        View { options: &options, owners: &owners, pods: pods.clone(), budgets, is_v1: true }
    };
    let mut queue = Queue::default();
    queue.observe(&view(2), now);
    assert_eq!(queue.take_due(&view(2), now).len(), 0);
    assert_eq!(queue.take_due(&view(4), now).len(), 1);
    assert_eq!(queue.take_due(&view(4), now).len(), 0);
    queue.answer(&pods[0], Ok(()), now);
    assert_eq!(queue.take_due(&view(2), now).len(), 0);
    assert_eq!(queue.take_due(&view(2), now + Duration::from_secs(5)).len(), 1);
}

#[test]
fn a_node_takes_a_replacement_by_its_taints_and_labels() {
    let node = |spec: Value| {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        typed::<Node>(json!({"metadata": {"labels": {"zone": "a"}}, "spec": spec, "status": status}))
    };
    let tainted = json!({"taints": [{"key": "master", "effect": "NoSchedule"}]});
    let affinity = |zone: &str| {
        let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]);
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
    };
    for (node_spec, pod_spec, takes) in [
        (json!({}), json!({}), true),
        (json!({"unschedulable": true}), json!({}), false),
        (
            json!({"taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}),
            json!({}),
            true,
        ),
        (tainted.clone(), json!({}), false),
        (tainted, json!({"tolerations": [{"key": "master", "operator": "Exists"}]}), true),
        (json!({}), json!({"nodeSelector": {"zone": "b"}}), false),
        (json!({}), affinity("a"), true),
        (json!({}), affinity("b"), false),
    ] {
        let case = format!("{node_spec} {pod_spec}");
        assert_eq!(room::would_take(&node(node_spec), &pod("a", true, pod_spec), None), takes, "{case}");
    }
}
