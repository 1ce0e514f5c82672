//! etcd's health loop, the copy of its live database, and its restart as a systemd unit.

use super::rewrite::{ETCD_UNIT, Rewrite, RuleResult, SNAPSHOT, WAIT_FOR_ETCD, calls, is_cycle, switch};
use crate::editor::TaskEditor;
use crate::graph::TaskGraph;
use crate::tasks::Task;
use crate::{retries, words};

const NOT_FOUND: &str = "etcd_not_found";
const RESTART: &str = "systemctl restart etcd";
const COPIES: &str = "holdfast_etcd_copy_database | default(false) | bool";
/// A member that has just been restarted needs some seconds, also where the old task asked only once.
const LEAST_TIMEOUT: f64 = 60.0;

pub fn health<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    let Some(line) = task.command().filter(|line| line.trim_end().ends_with(" cluster-health")) else {
        return Ok(None);
    };
    task.only_arguments(&["warn", "cmd"])?;
    // The second is how `master-exec` tells of a container that does not run.
    retries::all_understood(task, |it| {
        retries::is_success(it) || it.trim_matches(['(', ')']) == "'stopped'notinR.stderr"
    })?;
    let words = words::split(&graph.expand(task, line)).unwrap_or_default();
    let [program, flags @ .., _] = &words[..] else {
        return Err("it is not a plain `etcdctl cluster-health`".into());
    };
    if !program.contains("etcdctl") || program.contains("etcdctlv") {
        return Err("it is not plain which members it asks".into());
    }
    let (mut options, mut flags) = (Vec::new(), flags.iter());
    while let Some(word) = flags.next() {
        let (flag, value) = word.split_once('=').map_or((&**word, None), |(flag, value)| (flag, Some(value)));
        let option = match flag {
            "--endpoints" | "-C" => "endpoints",
            "--ca-file" => "ca_cert",
            "--cert-file" => "client_cert",
            "--key-file" => "client_key",
            _ => return Err(format!("wait_for_etcd has nothing for etcdctl's `{flag}`")),
        };
        options.push((
            option,
            value.or_else(|| flags.next().map(String::as_str)).unwrap_or_default().to_owned(),
        ));
    }
    let timeout = retries::timeout(task, retries::CLIENT_CALL)?;
    let is_short = timeout.parse().is_ok_and(|seconds: f64| seconds < LEAST_TIMEOUT);
    options.push(("timeout", if is_short { LEAST_TIMEOUT.to_string() } else { timeout }));
    let (editor, mut edits) = switch(task, graph, WAIT_FOR_ETCD, &options)?;
    edits.push(task.replace(&[], editor.render(), &[]));
    Ok(Some(Rewrite { summary: "waits for etcd, and names the member that fails", edits }))
}

/// The snapshot takes the copy's place and name, so that the documented restore finds it.
pub fn backup<'a>(task: &Task<'a>, _: &TaskGraph<'a>) -> RuleResult {
    let copies = |line: &&str| line.starts_with("cp ") && line.contains("/member/snap/db");
    let Some(line) = task.command().filter(copies) else { return Ok(None) };
    if calls(task.sibling(-1), SNAPSHOT) {
        return Ok(None);
    }
    let words = words::split(line).unwrap_or_default();
    let dest = match &Vec::from_iter(words.iter().skip(1).filter(|word| !word.starts_with('-')))[..] {
        [src, dest]
            if src.contains("data_dir") && src.ends_with("/member/snap/db") && dest.contains("backup") =>
        {
            *dest
        }
        _ => return Err("it is not a plain copy of the database into a backup".into()),
    };
    let dest = if dest.ends_with('/') { format!("{dest}db") } else { dest.clone() };
    let snapshot = ahead_of(
        task,
        "Take a verified snapshot of the database",
        SNAPSHOT,
        &[("dest", dest)],
        "holdfast_snapshot",
        Some(&format!("not {COPIES}")),
    )?;
    let mut copy = TaskEditor::of(task)?;
    copy.add("when", &format!("{COPIES} or holdfast_snapshot.cause | default('') == '{NOT_FOUND}'"));
    let edits = vec![task.replace(&[snapshot.render()], copy.render(), &[])];
    Ok(Some(Rewrite { summary: "takes a verified snapshot, not a copy of the live file", edits }))
}

pub fn unit<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    let is_service = matches!(task.module(), "service" | "systemd")
        && task.argument("state").as_deref() == Some("restarted")
        && matches!(task.argument("name").as_deref(), Some("etcd" | "etcd.service"));
    let line = task.command().unwrap_or_default();
    let expanded = graph.expand(task, line);
    let variable =
        words::expression(line).filter(|_| expanded.contains(&format!("'{RESTART}'")) || expanded == RESTART);
    // The variable's other value is another rule's, which goes first.
    let awaits_rule = expanded.contains("master-restart") && !is_cycle(task.sibling(-1));
    if !(is_service || line == RESTART || variable.is_some())
        || calls(task.sibling(-1), ETCD_UNIT)
        || awaits_rule
    {
        return Ok(None);
    }
    task.only_arguments(&["warn", "cmd", "name", "state"])?;
    let is_unit = variable.map(|variable| format!("{variable} == '{RESTART}'"));
    let mut restart = ahead_of(
        task,
        &format!("{} as a unit", task.name()),
        ETCD_UNIT,
        &[],
        "holdfast_unit",
        is_unit.as_deref(),
    )?;
    let mut is_left = format!("holdfast_unit.cause | default('') == '{NOT_FOUND}'");
    if let Some(variable) = variable {
        is_left = format!("{variable} != '{RESTART}' or {is_left}");
    }
    if task.is_handler {
        restart.set_list("listen", &[task.clauses("name"), task.clauses("listen")].concat());
    }
    let mut rest = TaskEditor::of(task)?;
    rest.add("when", &is_left);
    let edits = vec![task.replace(&[restart.render()], rest.render(), &[])];
    Ok(Some(Rewrite { summary: "restarts a unit when etcd can spare the member", edits }))
}

/// A task that does `task`'s job, and leaves it to `task` on a host where it finds no etcd that it knows.
fn ahead_of<'a>(
    task: &Task<'a>,
    name: &str,
    module: &str,
    options: &[(&str, String)],
    result: &str,
    condition: Option<&str>,
) -> Result<TaskEditor<'a>, String> {
    if task.has("register") || task.has("async") || task.has("failed_when") || task.loop_key().is_some() {
        return Err("it loops, registers a result or has a `failed_when` of its own".into());
    }
    let mut editor = TaskEditor::new(task, name)?;
    editor.call(module, options);
    editor.set("register", result);
    editor.set_list(
        "failed_when",
        &[&format!("{result} is failed"), &format!("{result}.cause | default('') != '{NOT_FOUND}'")],
    );
    editor.copy(&["vars", "ignore_errors", "notify"])?;
    editor.copy_placement()?;
    let own = task.clauses("when").into_iter().filter(|clause| !clause.contains("holdfast_restart"));
    let conditions = Vec::from_iter(own.chain(condition));
    if !conditions.is_empty() {
        editor.set_list("when", &conditions);
    }
    Ok(editor)
}
