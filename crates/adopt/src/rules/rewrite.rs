//! What a rule gives, and the steps that several rules take.

use crate::editor::TaskEditor;
use crate::graph::TaskGraph;
use crate::readers;
use crate::source::Edit;
use crate::tasks::Task;

pub const APPROVE: &str = "oc_csr_approve";
pub const CYCLE: &str = "static_pod_cycle";
pub const DRAIN: &str = "node_drain";
pub const ETCD_UNIT: &str = "etcd_unit";
pub const SNAPSHOT: &str = "etcd_snapshot";
pub const WAIT: &str = "wait_for_api";
pub const WAIT_FOR_ETCD: &str = "wait_for_etcd";

/// OpenShift 3 puts it on every master, and `oc_obj` reads it by default.
pub const ADMIN_KUBECONFIG: &str = "/etc/origin/master/admin.kubeconfig";

pub struct Rewrite {
    /// What the task does now, for the report.
    pub summary: &'static str,
    pub edits: Vec<Edit>,
}

pub type RuleResult = Result<Option<Rewrite>, String>;

/// The task with `module` in place of its own module and retry loop, and the edits to its readers.
pub fn switch<'a>(
    task: &Task<'a>,
    graph: &TaskGraph,
    module: &str,
    options: &[(&str, String)],
) -> Result<(TaskEditor<'a>, Vec<Edit>), String> {
    if task.has("async") {
        return Err("it runs in the background".into());
    }
    let mut editor = TaskEditor::of(task)?;
    editor.remove_retries();
    editor.call(module, options);
    // A command always reports a change, so it always notifies.
    if task.command().is_some() && task.has("notify") && !task.has("changed_when") {
        editor.set("changed_when", "true");
    }
    let edits = readers::adapt(task, graph, &mut editor, &[])?;
    Ok((editor, edits))
}

/// The rewrite of a task that becomes a call of `wait_for_api` and nothing more.
pub fn wait_instead(
    task: &Task,
    graph: &TaskGraph,
    options: &[(&str, String)],
    summary: &'static str,
) -> RuleResult {
    let (editor, mut edits) = switch(task, graph, WAIT, options)?;
    edits.push(task.replace(&[], editor.render(), &[]));
    Ok(Some(Rewrite { summary, edits }))
}

pub fn admin_kubeconfig<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> Result<String, String> {
    if graph.runs_on_master(task) {
        return Ok(ADMIN_KUBECONFIG.into());
    }
    Err("it may run on a host that is no master and has no kubeconfig".into())
}

pub fn is_cycle(task: Option<Task>) -> bool {
    calls(task, CYCLE)
}

pub fn calls(task: Option<Task>, module: &str) -> bool {
    task.is_some_and(|task| task.module() == module)
}
