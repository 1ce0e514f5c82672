//! Whether the replacements that a budget waits for have a node to go to, by taints and labels alone.

use task::Cause;

use crate::cordon::Mark;
use crate::objects::{CORDON_TAINT, Node, Pod};
use crate::obstacle::Obstacle;
use crate::selector::has_all;
use crate::view::View;

/// The node controller makes these follow the node's own fields, some time later.
const FOLLOWERS: [&str; 3] = [CORDON_TAINT, "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// The pods of budgets that cannot spare all that they have here.
pub fn needing_replacement<'a>(view: &'a View) -> Vec<&'a Pod> {
    let needs = |pod: &&Pod| {
        let [budget] = view.budgets_of(pod)[..] else { return false };
        let here = view.leaving().filter(|other| other.is_ready() && budget.covers(other, view.is_v1));
        budget.is_current() && here.count() as i64 > budget.slack(view.owners.of(pod).replicas)
    };
    view.leaving().map(|pod| &**pod).filter(needs).collect()
}

/// A node that the same owner has cordoned is in the middle of the same job, and comes back first.
pub fn would_take(node: &Node, pod: &Pod, owner: Option<&String>) -> bool {
    let comes_back = owner.is_some() && Mark::of(node).is_some_and(|mark| mark.owner.as_ref() == owner);
    let mut taints = node
        .spec
        .taints
        .iter()
        .filter(|it| it.effect != "PreferNoSchedule" && !FOLLOWERS.contains(&&*it.key));
    let (labels, terms) = (&node.metadata.labels, pod.node_terms());
    (comes_back || node.is_ready() && !node.spec.unschedulable)
        && taints.all(|taint| pod.tolerates(taint))
        && has_all(labels, &pod.spec.node_selector)
        && (terms.is_empty() || terms.iter().any(|term| term.matches(labels)))
}

pub fn obstacle(view: &View, pod: &Pod) -> Obstacle {
    let problem = format!(
        "the budget {} waits for a replacement, and every other node is cordoned, not Ready, tainted or not selected",
        task::text::listing(view.budgets_of(pod))
    );
    Obstacle::new(
        Cause::ReplacementUnschedulable,
        problem,
        "Give these pods another node, or relax the budget.",
    )
}
