//! The options that every rewritten task has beside its own: the operator's variables, and two guards.
//!
//! They are set on tasks that already call a module, so a fresh rewrite and one of an earlier release end the same.

use super::rewrite::{APPROVE, CYCLE, ETCD_UNIT, WAIT, WAIT_FOR_ETCD};
use crate::editor::TaskEditor;
use crate::history::History;
use crate::source::Edit;
use crate::tasks::Task;
use crate::{retries, words};

/// The modules' own.
const DEFAULT_TIMEOUT: &str = "300";

/// `None` for a task that has them, or that somebody else wrote.
pub fn edit(task: &Task, history: &History) -> Option<Edit> {
    let module = task.module();
    let timeout_variable = match module {
        CYCLE | ETCD_UNIT => "holdfast_pod_timeout",
        WAIT | WAIT_FOR_ETCD => "holdfast_wait_timeout",
        APPROVE => "holdfast_join_timeout",
        _ => return None,
    };
    if !history.is_rewritten(task) {
        return None;
    }
    let mut editor = TaskEditor::of(task).ok()?;
    let timeout = task.argument("timeout").or((module != APPROVE).then(|| DEFAULT_TIMEOUT.into()))?;
    let mut is_changed = !timeout.contains(timeout_variable);
    if is_changed {
        let timeout = refolded(task, &timeout, history).unwrap_or(timeout);
        let default = words::expression(&timeout).or(timeout.parse::<f64>().ok().map(|_| &*timeout))?;
        editor.set_option("timeout", &variable(timeout_variable, default)).ok()?;
    }
    for (name, value) in
        others(task).into_iter().filter(|(name, _)| task.arguments().iter().all(|(own, _)| own != name))
    {
        editor.set_option(name, &value).ok()?;
        is_changed = true;
    }
    is_changed.then(|| task.replace(&[], editor.render(), &[]))
}

fn others(task: &Task) -> Vec<(&'static str, String)> {
    let state = task.argument("state");
    let restarts = task.module() == ETCD_UNIT || state.as_deref() == Some("restarted");
    // openshift-ansible then restarts every member at once, as the old ones trust none of the new certificates.
    let all_at_once = if restarts { "g_etcd_certificates_expired | default(false)" } else { "false" };
    let mut options = Vec::new();
    match task.module() {
        // The old task passed on a full etcd, so a play that mends one needs a way past this one.
        WAIT if state.is_none() => {
            options.push(("check_writes", variable("holdfast_wait_check_writes", "true")))
        }
        WAIT_FOR_ETCD => options.push(("members", variable("holdfast_etcd_members", "'all'"))),
        CYCLE | ETCD_UNIT => options.push(("force", variable("holdfast_pod_force", all_at_once))),
        _ => {}
    }
    options
        .extend((task.module() == CYCLE).then(|| ("preflight", variable("holdfast_pod_preflight", "true"))));
    options.extend(restarts.then(|| ("unless_expired", variable("holdfast_pod_unless_expired", "true"))));
    // Else the copy that follows does the job, as in a first install.
    options.extend(
        (task.text("register") == Some(super::manifest::REPLACED)).then(|| ("if_running", "true".into())),
    );
    options
}

fn variable(name: &str, default: &str) -> String {
    format!("{{{{ {name} | default({default}) }}}}")
}

/// The first release counted a call of `oc` as no time. Only the loop in the backup tells how many calls there were.
fn refolded(task: &Task, timeout: &str, history: &History) -> Option<String> {
    let is_source = |old: &&Task| {
        task.module() == WAIT && old.has("until") && retries::timeout(old, "0").as_deref() == Ok(timeout)
    };
    retries::timeout(history.namesakes(task).iter().find(is_source)?, retries::CLIENT_CALL).ok()
}
