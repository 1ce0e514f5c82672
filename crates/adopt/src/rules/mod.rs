//! One rule for each kind of task that the modules replace.
//!
//! A rule gives `Ok(None)` for a task that is not its kind or is already adopted, and `Err` with the
//! reason for one that is its kind but cannot be rewritten with certainty.

mod csr;
mod drain;
mod etcd;
mod health;
mod kubelet;
mod manifest;
mod port;
mod ready;
mod restart;
mod rewrite;
pub mod script;
pub mod settings;

use self::rewrite::{APPROVE, CYCLE, DRAIN, ETCD_UNIT, RuleResult, SNAPSHOT, WAIT, WAIT_FOR_ETCD};
use crate::graph::TaskGraph;
use crate::tasks::Task;

pub use kubelet::switches_kubelet;

/// Whether rewritten tasks call this module.
pub fn rely_on(module: &str) -> bool {
    [APPROVE, CYCLE, DRAIN, ETCD_UNIT, SNAPSHOT, WAIT, WAIT_FOR_ETCD].contains(&module)
}

pub fn apply<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    let rules = [
        csr::rule,
        script::rule,
        restart::rule,
        health::rule,
        port::rule,
        ready::rule,
        manifest::rule,
        kubelet::rule,
        drain::rule,
        etcd::health,
        etcd::backup,
        etcd::unit,
    ];
    rules.iter().find_map(|rule| rule(task, graph).transpose()).transpose()
}
