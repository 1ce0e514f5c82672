//! Loops that wait until a node or a control-plane pod is Ready.

use super::rewrite::{ADMIN_KUBECONFIG, CYCLE, Rewrite, RuleResult, WAIT, switch};
use crate::editor::TaskEditor;
use crate::graph::TaskGraph;
use crate::retries;
use crate::tasks::Task;
use crate::words::{self, ClientCall};

const CLOCK: &str = "holdfast_clock";

type Options = Vec<(&'static str, String)>;

enum Subject {
    Node(String),
    ControlPlanePod(String),
}

pub fn rule<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    if !task.has("until") {
        return Ok(None);
    }
    let found = if task.module() == "oc_obj" { listing(task)? } else { command(task)? };
    let Some((subject, mut options)) = found else { return Ok(None) };
    // A new task beside a handler would never be notified.
    if task.is_handler {
        return Err("it is a handler, and telling a stale Ready takes a second task".into());
    }
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let summary = match &subject {
        Subject::Node(name) => {
            options.push(("nodes", name.clone()));
            options.push(("since", format!("{{{{ {CLOCK}.stdout }}}}")));
            before.push(read_clock(task, name)?);
            "waits for a Ready that the node reports from now on"
        }
        Subject::ControlPlanePod(name) => {
            options.push(("pods", name.clone()));
            after.extend(confirm_on_host(task, name)?);
            "waits for the pods through a usable API"
        }
    };
    options.push(("timeout", retries::timeout(task, retries::CLIENT_CALL)?));
    let (editor, mut edits) = switch(task, graph, WAIT, &options)?;
    edits.push(task.replace(&before, editor.render(), &after));
    Ok(Some(Rewrite { summary, edits }))
}

fn listing(task: &Task) -> Result<Option<(Subject, Options)>, String> {
    let Some(name) = task.argument("name") else { return Ok(None) };
    let is_control_plane =
        name.starts_with("master-") && task.argument("namespace").as_deref() == Some("kube-system");
    let subject = match task.argument("kind").unwrap_or_default().to_lowercase().as_str() {
        _ if task.argument("state").as_deref() != Some("list") => return Ok(None),
        "node" | "nodes" => Subject::Node(name),
        "pod" | "pods" if is_control_plane => Subject::ControlPlanePod(name),
        _ => return Ok(None),
    };
    let is_ready = pattern!(
        r"^R\.[\w.]+\[0\]\.status\.conditions\|selectattr\('type','(match|equalto)','\^?Ready\$?'\)\|map\(attribute='status'\)\|join\|bool(==True)?$"
    );
    if !retries::conditions(task).iter().any(|condition| condition.contains("Ready")) {
        return Err("it does not wait for Ready, which is all that wait_for_api can ask".into());
    }
    let is_guard = pattern!(
        r"^(R[\w.\[\]]*(isdefined|\.returncode==0|\|length>0)|'(\w*results|status|conditions)'inR[\w.\[\]]*)$"
    );
    retries::all_understood(task, |clause| is_ready.is_match(clause) || is_guard.is_match(clause))?;
    task.only_arguments(&["state", "kind", "name", "namespace", "kubeconfig"])?;
    let kubeconfig = task.argument("kubeconfig").unwrap_or(ADMIN_KUBECONFIG.into());
    Ok(Some((subject, vec![("kubeconfig", kubeconfig)])))
}

fn command(task: &Task) -> Result<Option<(Subject, Options)>, String> {
    let asks_ready = |line: &&str| pattern!(r"(?s)\sget\s+nodes?\s.*Ready").is_match(line);
    let Some(line) = task.command().filter(asks_ready) else { return Ok(None) };
    let unknown = "it is not a plain `oc get node NAME` that prints the Ready condition";
    let mut call = words::split(line).and_then(|words| ClientCall::parse(&words)).ok_or(unknown)?;
    let output = call.take(&["--output", "-o"]).unwrap_or_default().replace(['"', '\'', ' '], "");
    let name = match &call.positional[..] {
        [_, _, name] if output == "jsonpath={.status.conditions[?(@.type==Ready)].status}" => name,
        _ => return Err(unknown.into()),
    };
    retries::all_understood(task, |condition| condition == "R.stdout=='True'")?;
    task.only_arguments(&["warn", "cmd"])?;
    Ok(Some((Subject::Node(name.clone()), call.connection()?)))
}

/// Whether a name is made from the facts of the host that the play is on.
fn is_own(name: &str) -> bool {
    let own = pattern!(r"\{\{\s*(l_kubelet_node_name|inventory_hostname|ansible_|openshift\.)");
    own.is_match(name)
}

/// Heartbeats carry the node's own time, so the moment to compare with is best read there.
fn read_clock(task: &Task, node: &str) -> Result<Vec<String>, String> {
    let mut clock = TaskEditor::new(task, "Note the time, to tell a fresh Ready from a stale one")?;
    clock.set("command", "date +%s");
    clock.set("register", CLOCK);
    clock.set("changed_when", "false");
    clock.set("check_mode", "false");
    if task.loop_key().is_some() {
        clock.copy(&["run_once", "tags"])?;
        return Ok(clock.render());
    }
    if is_own(node) {
        clock.copy(&["run_once", "tags"])?;
    } else {
        clock.copy_placement()?;
    }
    clock.copy(&["when", "vars"])?;
    Ok(clock.render())
}

/// A mirror pod can show Ready for a container that is gone. `since` cannot tell, because pods that
/// a rerun leaves alone never start again; the host's runtime can.
fn confirm_on_host(task: &Task, mirror_pod: &str) -> Result<Option<Vec<String>>, String> {
    let parts = pattern!(r"^(.+)-(\{\{[^{}]*\}\})$").captures(mirror_pod);
    let is_here = task.inherited("delegate_to").is_empty() && !task.has("failed_when");
    let parts = parts.filter(|parts| is_here && is_own(&parts[2]));
    let (Some(parts), Some(result)) = (parts, task.text("register")) else { return Ok(None) };
    let mut confirm = TaskEditor::new(task, "Confirm with the container runtime that those pods run")?;
    confirm.call(CYCLE, &[("name", parts[1].into()), ("state", "started".into())]);
    confirm.copy(&[task.loop_key().unwrap_or("loop"), "loop_control", "vars", "when"])?;
    confirm.add("when", &format!("{result} is succeeded"));
    confirm.copy_placement()?;
    Ok(Some(confirm.render()))
}
