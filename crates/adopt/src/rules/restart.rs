//! Calls of `master-restart`.
//!
//! The script also restarts a component that is still a systemd unit, and lets an absent one pass.
//! So it stays as the fallback for whatever `static_pod_cycle` does not find.

use super::kubelet;
use super::rewrite::{CYCLE, ETCD_UNIT, Rewrite, RuleResult, calls, is_cycle, switch};
use crate::editor::TaskEditor;
use crate::graph::{TaskGraph, role_of};
use crate::tasks::Task;
use crate::{retries, words};

const RESULT: &str = "holdfast_restart";
const NOT_FOUND: &str = "pod_not_found";
/// The module's default. The old loops retried a stop and never waited, so most are far shorter.
const TIMEOUT: f64 = 300.0;
const SUMMARY: &str = "restarts, and returns when the component is back";

pub fn rule<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    let Some(line) = task.command() else { return Ok(None) };
    let expanded = graph.expand(task, line);
    if !expanded.contains("master-restart") || is_fallback(task) {
        return Ok(None);
    }
    task.only_arguments(&["warn", "cmd"])?;
    retries::only_until_success(task)?;
    if task.clauses("failed_when").iter().any(|clause| !is_false(clause)) {
        return Err("it has a `failed_when` of its own".into());
    }
    if task.is_handler && task.has("changed_when") {
        return Err("it is a handler with a `changed_when` of its own".into());
    }
    let mut earlier = (1..).map_while(|back| task.sibling(-back));
    let last_switch = earlier.find(kubelet::switches_kubelet);
    if last_switch.is_some_and(|other| kubelet::stops(&other)) {
        return Err("an earlier task may have stopped the kubelet, so nothing would come back; \
                    the new master-restart copes with that"
            .into());
    }
    match (words::split(line).as_deref(), words::expression(line)) {
        (Some([script, component]), _) if words::file_name(script) == "master-restart" => {
            direct(task, graph, component)
        }
        (_, Some(variable)) => through_variable(task, variable, &expanded),
        _ => Err("it does more than call master-restart for one component".into()),
    }
}

/// Whether a new task before it has taken its job over.
fn is_fallback(task: &Task) -> bool {
    is_cycle(task.sibling(-1)) || calls(task.sibling(-1), ETCD_UNIT) && is_cycle(task.sibling(-2))
}

fn is_false(clause: &str) -> bool {
    matches!(clause.to_lowercase().as_str(), "false" | "no")
}

fn options(task: &Task, component: &str) -> Result<Vec<(&'static str, String)>, String> {
    let mut options = vec![("name", component.to_owned()), ("state", "restarted".to_owned())];
    let timeout = retries::timeout(task, "0")?;
    if timeout.parse().is_ok_and(|seconds: f64| seconds > TIMEOUT) {
        options.push(("timeout", timeout));
    }
    Ok(options)
}

fn tolerate_absence(task: &Task, editor: &mut TaskEditor, result: &str) {
    editor.set("register", result);
    if task.has("failed_when") {
        return;
    }
    let other_cause = format!("{result}.cause | default('') != '{NOT_FOUND}'");
    editor.set_list("failed_when", &[&format!("{result} is failed"), &other_cause]);
}

fn direct<'a>(task: &Task<'a>, graph: &TaskGraph<'a>, component: &str) -> RuleResult {
    if !pattern!(r"^([\w.-]+|\{\{.*\}\})$").is_match(component) || task.has("loop_control") {
        return Err("it is not plain which components it restarts".into());
    }
    let result = task.text("register").unwrap_or(RESULT);
    let options = options(task, component)?;
    let (mut cycle, mut edits) = switch(task, graph, CYCLE, &options)?;
    tolerate_absence(task, &mut cycle, result);

    // Roles share handler names, and Ansible runs only one handler of a name.
    let role = role_of(&task.source.path).and_then(|role| role.file_name());
    let owner = role.filter(|_| task.is_handler).map(|role| format!(" ({})", role.display()));
    let name = format!("{} where it is no static pod{}", task.name(), owner.unwrap_or_default());
    let mut fallback = TaskEditor::new(task, &name)?;
    fallback.copy(&[task.action().unwrap_or_default(), "args"])?;
    if task.loop_key().is_some() {
        let missing = format!(
            "{{{{ {result}.results | default([]) | selectattr('cause', 'defined') \
             | selectattr('cause', 'match', '{NOT_FOUND}') | map(attribute='item') | list }}}}"
        );
        fallback.set("with_items", &missing);
    } else {
        fallback.set("when", &format!("{result}.cause | default('') == '{NOT_FOUND}'"));
    }
    fallback.copy(&["vars", "environment", "failed_when", "ignore_errors", "notify"])?;
    fallback.copy_placement()?;
    if task.is_handler {
        cycle.set("changed_when", "true");
        cycle.add("notify", &name);
    }

    let (cycle, fallback) = (cycle.render(), fallback.render());
    match task.sibling(1).filter(|next| kubelet::starts(next) && !task.is_handler) {
        // Only a running kubelet brings a pod back, so the two change places.
        Some(start) => {
            let lines = task.commented_lines().start..start.commented_lines().start;
            let moved = task.replace(&[], cycle, &[fallback]).lines;
            edits.extend([task.edit(lines, Vec::new()), start.surround(&[], &[moved])]);
        }
        None => edits.push(task.replace(&[], cycle, &[fallback])),
    }
    Ok(Some(Rewrite { summary: SUMMARY, edits }))
}

/// etcd's command is a variable: the script on masters, and `systemctl` on hosts of its own.
fn through_variable(task: &Task, variable: &str, value: &str) -> RuleResult {
    let call = pattern!(r#"(?:^|['"])([\w/]*master-restart (\w+))(?:$|['"])"#).captures(value);
    let call = call.ok_or_else(|| format!("it is not plain what `{variable}` restarts"))?;
    if task.has("register") || task.has("async") || task.loop_key().is_some() {
        return Err("it takes its command from a variable, and loops or registers a result".into());
    }
    let (command, component) = (&call[1], &call[2]);
    let mut cycle = TaskEditor::new(task, &format!("{} as a static pod", task.name()))?;
    cycle.call(CYCLE, &options(task, component)?);
    tolerate_absence(task, &mut cycle, RESULT);
    cycle.copy(&["vars", "environment", "failed_when", "ignore_errors", "notify", "when"])?;
    cycle.add("when", &format!("{variable} == '{command}'"));
    cycle.copy_placement()?;
    if task.is_handler {
        cycle.set_list("listen", &[task.clauses("name"), task.clauses("listen")].concat());
    }
    let mut rest = TaskEditor::of(task)?;
    let is_absent = format!("{RESULT}.cause | default('') == '{NOT_FOUND}'");
    rest.add("when", &format!("{variable} != '{command}' or {is_absent}"));
    let edit = task.replace(&[cycle.render()], rest.render(), &[]);
    Ok(Some(Rewrite { summary: SUMMARY, edits: vec![edit] }))
}
