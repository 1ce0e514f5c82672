//! Calls of `oc_csr_approve`: the module is swapped underneath them, so only the retry loop goes.

use super::rewrite::{APPROVE, Rewrite, RuleResult};
use crate::editor::TaskEditor;
use crate::graph::TaskGraph;
use crate::tasks::Task;
use crate::{readers, retries};

/// What one call waits by default, and about what the Python module waited.
const ATTEMPT_WITH_NODE_LIST: &str = "45";
const ATTEMPT_WITH_NODENAME: &str = "360";
const OLD_OPTIONS: [&str; 6] = ["oc_bin", "oc_conf", "kubeconfig", "node_list", "nodename", "run_attempts"];
const NEW_OPTIONS: [&str; 9] =
    ["timeout", "wait", "requestors", "extra_sans", "context", "host", "port", "ca_cert", "validate_certs"];
const RESULTS: [&str; 8] = [
    "rc",
    "state",
    "client_approve_results",
    "server_approve_results",
    "approved",
    "refused",
    "nodes",
    "cause",
];

pub fn rule<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    if task.module() == "oc_adm_csr" && task.argument("state").is_none_or(|state| state == "approve") {
        return Err("it approves with the older `oc_adm_csr`; later tags of the branch do not".into());
    }
    if task.module() != APPROVE {
        return Ok(None);
    }
    let will_fail = |reason| format!("{reason}; fix this by hand, as the module is replaced anyway");
    task.only_arguments(&[&OLD_OPTIONS[..], &NEW_OPTIONS].concat()).map_err(will_fail)?;
    let mut editor = TaskEditor::of(task)?;
    editor.remove_retries();
    let mut edits = readers::adapt(task, graph, &mut editor, &RESULTS).map_err(will_fail)?;
    if !task.has("until") || task.argument("timeout").is_some() {
        return Ok(None);
    }
    retries::only_until_success(task)?;
    let attempt = match task.argument("nodename") {
        Some(_) => ATTEMPT_WITH_NODENAME,
        None => ATTEMPT_WITH_NODE_LIST,
    };
    editor.set_option("timeout", &retries::timeout(task, attempt)?)?;
    edits.push(task.replace(&[], editor.render(), &[]));
    Ok(Some(Rewrite { summary: "approves under one deadline", edits }))
}
