//! Drains and cordons, by `oc adm` or `oc_adm_manage_node`.

use super::rewrite::{ADMIN_KUBECONFIG, DRAIN, Rewrite, RuleResult, switch};
use crate::editor::TaskEditor;
use crate::graph::TaskGraph;
use crate::retries;
use crate::tasks::Task;
use crate::words::{self, ClientCall};

type Options = Vec<(&'static str, String)>;

/// In place of for ever. What can never leave is named at once, so this is for what is merely slow.
const TIMEOUT: &str = "holdfast_drain_timeout | default(3600)";
const ANY_CORDON: &str = "{{ holdfast_drain_any_cordon | default(false) }}";
/// The causes that mean that pods were still there when time ran out.
const OUT_OF_TIME: &str = "['budget_blocks', 'replacement_unschedulable', 'stuck_terminating', 'pods_return', \
                           'eviction_refused', 'timed_out']";

pub fn rule<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    if task.module() == "oc_adm_manage_node" && task.argument("schedulable").is_some() {
        return manage_node(task, graph);
    }
    let is_ours = |line: &&str| pattern!(r"(\badm|\bkubectl)\s+(drain|cordon|uncordon)\s").is_match(line);
    let Some(line) = task.command().filter(is_ours) else { return Ok(None) };
    let unknown = "it is not a plain drain, cordon or uncordon of one node";
    let mut call = words::split(line).and_then(|words| ClientCall::parse(&words)).ok_or(unknown)?;
    let positional = call.positional.clone();
    let [verb, node] = positional.strip_prefix(&["adm".into()]).unwrap_or(&positional) else {
        return Err(unknown.into());
    };
    task.only_arguments(&["warn", "cmd"])?;
    retries::only_until_success(task)?;
    let mut options = vec![("name", node.clone())];
    match verb.as_str() {
        "cordon" => options.push(("state", "cordoned".into())),
        "uncordon" => options.extend([("state", "schedulable".into()), ("any_cordon", ANY_CORDON.into())]),
        _ => {
            options.extend(drain_options(&mut call)?);
            options.extend(call.connection()?);
            return drain(task, graph, options);
        }
    }
    options.extend(call.connection()?);
    cordon(task, graph, &options)
}

fn manage_node<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    task.only_arguments(&["node", "schedulable", "kubeconfig"])?;
    retries::only_until_success(task)?;
    let node = task.argument("node").ok_or("it does not name one node")?;
    let wanted = task.argument("schedulable").unwrap_or_default();
    let mut options = vec![("name", node)];
    match (wanted.to_lowercase().as_str(), words::expression(&wanted)) {
        ("false" | "no", _) => options.push(("state", "cordoned".into())),
        ("true" | "yes", _) => {
            options.extend([("state", "schedulable".into()), ("any_cordon", ANY_CORDON.into())])
        }
        // The inventory says what the node is to be, whoever cordoned it.
        (_, Some(wanted)) => options.extend([
            ("state", format!("{{{{ 'schedulable' if ({wanted}) | bool else 'cordoned' }}}}")),
            ("any_cordon", "true".into()),
        ]),
        _ => return Err("its `schedulable` is neither a switch nor a plain expression".into()),
    }
    options.push(("kubeconfig", task.argument("kubeconfig").unwrap_or(ADMIN_KUBECONFIG.into())));
    cordon(task, graph, &options)
}

fn cordon<'a>(task: &Task<'a>, graph: &TaskGraph<'a>, options: &Options) -> RuleResult {
    let (editor, mut edits) = switch(task, graph, DRAIN, options)?;
    edits.push(task.replace(&[], editor.render(), &[]));
    Ok(Some(Rewrite { summary: "sets or lifts a cordon that is marked as its own", edits }))
}

fn drain_options(call: &mut ClientCall) -> Result<Options, String> {
    let mut options = Vec::new();
    for (option, flags) in [
        ("force", &["--force"][..]),
        ("delete_emptydir_data", &["--delete-local-data", "--delete-emptydir-data"]),
        ("disable_eviction", &["--disable-eviction"]),
        ("grace_period", &["--grace-period"]),
        ("pod_selector", &["--pod-selector"]),
    ] {
        options.extend(call.take(flags).map(|value| (option, value)));
    }
    options.push(("ignore_daemonsets", call.take(&["--ignore-daemonsets"]).unwrap_or("false".into())));
    let given = call.take(&["--timeout"]).unwrap_or("0".into());
    let timeout = match given.strip_suffix('s').and_then(words::expression) {
        Some(seconds) => format!("{{{{ ({seconds}) | int or {TIMEOUT} }}}}"),
        None if pattern!("^0[smh]?$").is_match(&given) => format!("{{{{ {TIMEOUT} }}}}"),
        None if pattern!(r"^(\d+[smh])+$").is_match(&given) => given,
        None => return Err("its --timeout is neither a time nor an expression for seconds".into()),
    };
    // The old drain left its cordon too, and a later task may count on that.
    options.extend([("timeout", timeout), ("uncordon_on_failure", "false".into())]);
    Ok(options)
}

/// openshift-ansible promises to go on when a timeout that the operator has set runs out. It also went on after any
/// other failure, and said nothing of either.
fn drain<'a>(task: &Task<'a>, graph: &TaskGraph<'a>, mut options: Options) -> RuleResult {
    let result = task.text("register").unwrap_or_default();
    let failed = format!("{result} is failed");
    let strict = match task.clauses("failed_when")[..] {
        [] => None,
        [first, strict] if first == failed && task.loop_key().is_none() && !task.is_handler => Some(strict),
        _ => return Err("it has a `failed_when` of its own".into()),
    };
    let waits = strict.map_or("false".into(), |strict| format!("not ({strict})"));
    options
        .push(("wait_for_budgets", format!("{{{{ holdfast_drain_wait_for_budgets | default({waits}) }}}}")));
    let (mut editor, mut edits) = switch(task, graph, DRAIN, &options)?;
    let mut after = Vec::new();
    if let Some(strict) = strict {
        editor.set_list(
            "failed_when",
            &[&failed, &format!("({strict}) or {result}.cause | default('') not in {OUT_OF_TIME}")],
        );
        let mut tell =
            TaskEditor::new(task, "Say what is still on the node, as its drain has run out of time")?;
        tell.call("debug", &[("msg", format!("{{{{ {result}.msg }}}}"))]);
        tell.set("when", &format!("{result}.cause is defined"));
        tell.copy(&["tags"])?;
        after.push(tell.render());
    }
    edits.push(task.replace(&[], editor.render(), &after));
    Ok(Some(Rewrite { summary: "drains under a deadline, and names what stays", edits }))
}
