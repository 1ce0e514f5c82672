//! Why pods stay, and the failure that tells of them all.

use task::{Cause, Failure, Finding, text};

/// Those that cause others come first.
const RANK: [Cause; 11] = [
    Cause::BudgetsOverlap,
    Cause::ReplacementUnschedulable,
    Cause::StuckTerminating,
    Cause::PodsReturn,
    Cause::EvictionRefused,
    Cause::BudgetBlocks,
    Cause::UnmanagedPod,
    Cause::LocalData,
    Cause::DaemonsetPod,
    Cause::VolumesAttached,
    Cause::TimedOut,
];
/// More make a message unreadable. The findings hold them all.
const MOST_IN_MESSAGE: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub cause: Cause,
    /// Follows the names of the pods, and a colon.
    pub problem: String,
    pub remedy: &'static str,
}

impl Obstacle {
    pub fn new(cause: Cause, problem: impl Into<String>, remedy: &'static str) -> Self {
        Self { cause, problem: problem.into(), remedy }
    }
}

/// `obstacles` holds at least one, each with its pod's name.
pub fn failure(opening: &str, obstacles: &[(String, Obstacle)]) -> Failure {
    let mut groups: Vec<(&Obstacle, Vec<&str>)> = Vec::new();
    for (pod, obstacle) in obstacles {
        match groups.iter_mut().find(|(other, _)| *other == obstacle) {
            Some((_, pods)) => pods.push(pod),
            None => groups.push((obstacle, vec![pod])),
        }
    }
    groups.sort_by_key(|(obstacle, _)| RANK.iter().position(|cause| *cause == obstacle.cause));
    let findings = Vec::from_iter(groups.iter().map(|(obstacle, pods)| {
        let summary = format!("{}: {}.", text::listing(pods), obstacle.problem.trim_end_matches('.'));
        Finding::new(obstacle.cause.code(), summary, obstacle.remedy).with_evidence(pods.iter().copied())
    }));
    let mut msg = opening.to_owned();
    msg.extend(findings.iter().take(MOST_IN_MESSAGE).map(|it| format!(" {} {}", it.summary, it.remedy)));
    msg.extend((findings.len() > MOST_IN_MESSAGE).then_some(" The findings hold the rest."));
    Failure { cause: groups.first().map_or(Cause::TimedOut, |(obstacle, _)| obstacle.cause), msg, findings }
}
