//! Copies of manifests into the kubelet's directory.
//!
//! The same task serves a first install, an image build and an upgrade. Only in an upgrade is there
//! a pod to replace and a kubelet to start the new one, so the copy stays, and `static_pod_cycle`
//! goes before it for just that case. The copy then finds nothing left to change.

use super::rewrite::{CYCLE, Rewrite, RuleResult, is_cycle};
use crate::editor::TaskEditor;
use crate::graph::TaskGraph;
use crate::tasks::Task;

const FOUND: &str = "holdfast_outdated";
pub const REPLACED: &str = "holdfast_replaced";

pub fn rule<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    if !matches!(task.module(), "copy" | "template") || is_cycle(task.sibling(-1)) {
        return Ok(None);
    }
    let is_watched = |dest: &String| pattern!(r"/node/pods\b").is_match(&graph.expand(task, dest));
    let Some(dest) = task.argument("dest").filter(is_watched) else { return Ok(None) };
    let remote_src = task.argument("remote_src").unwrap_or_default().to_lowercase();
    let src = task.argument("src").filter(|_| matches!(remote_src.as_str(), "true" | "yes"));
    let src = src.ok_or("its manifest is not a file on the host, as `src` of the module must be")?;
    task.only_arguments(&["src", "dest", "remote_src", "mode", "owner", "group"])?;
    if task.is_handler || task.has("register") || task.has("notify") {
        return Err("something depends on whether this copy changes the file".into());
    }

    let mut find = TaskEditor::new(task, "Find the manifests that would replace a pod in use")?;
    find.set_script(&[
        format!("new=\"{src}\""),
        format!("old=\"{dest}\""),
        r#"if [ -d "$old" ]; then old="$old/$(basename "$new")"; fi"#.into(),
        r#"if [ -e "$old" ] && ! cmp -s "$new" "$old" &&"#.into(),
        "  systemctl is-active origin-node atomic-openshift-node | grep -qx active".into(),
        r#"then basename "$old"; echo "$new"; fi"#.into(),
    ]);
    find.copy(&[task.loop_key().unwrap_or("loop"), "loop_control", "vars", "when"])?;
    find.set("register", FOUND);
    find.set("changed_when", "false");
    find.copy_placement()?;

    let mut replace = TaskEditor::new(task, "Replace those pods, and roll back one that fails")?;
    let options = [
        ("name", "{{ item.splitlines()[0] }}".to_owned()),
        ("src", "{{ item.splitlines()[1] }}".to_owned()),
        ("state", "started".to_owned()),
    ];
    replace.call(CYCLE, &options);
    let outdated = format!(
        "{{{{ {FOUND}.results | default([{FOUND}]) | selectattr('stdout', 'defined') \
         | map(attribute='stdout') | select | list }}}}"
    );
    replace.set("with_items", &outdated);
    replace.set("register", REPLACED);
    // A loop goes on after a failed item, which would put new controllers beside the old API.
    replace.set("when", &format!("{REPLACED} | default({{}}) is not failed"));
    replace.copy_placement()?;

    let edit = task.surround(&[find.render(), replace.render()], &[]);
    let summary = "replaces a running pod with an image check, a wait and rollback";
    Ok(Some(Rewrite { summary, edits: vec![edit] }))
}
