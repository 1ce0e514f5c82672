//! `holdfast adopt`: the diff on standard output, and the report on standard error.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use adopt::{EXECUTABLE, Note, Plan, Undone};
use console::Style;
use serde_json::json;
use task::text::{count, printable};

use super::install;
use crate::modules;

/// Show, or apply, the patch that moves an openshift-ansible checkout onto the modules
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdfast adopt ~/openshift-ansible | less
  holdfast adopt ~/openshift-ansible --write
  holdfast adopt ~/openshift-ansible --undo")]
pub struct Adopt {
    /// The directory that holds playbooks/ and roles/
    checkout: PathBuf,
    /// Apply the patch and put the modules in place; what it replaces is saved in holdfast.d/
    #[arg(long)]
    write: bool,
    /// Take every earlier --write back, and keep what was edited since
    #[arg(long)]
    undo: bool,
    /// Print one JSON object instead of the diff and the report
    #[arg(long)]
    json: bool,
}

impl Adopt {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.undo {
            return self.take_back();
        }
        let executable = install::own_executable()?;
        let plan = Plan::new(&self.checkout, &executable, &modules::names())?;
        let backup = if self.write { plan.write()? } else { None };
        if self.json {
            let text = |path: &PathBuf| path.display().to_string();
            let result = json!({
                "changed": !plan.is_empty(),
                "written": self.write,
                "rewritten": plan.changed,
                "left": plan.left,
                "links": plan.links.iter().map(|link| text(&link.path)).collect::<Vec<_>>(),
                "removed": plan.removed.iter().map(text).collect::<Vec<_>>(),
                "backup": backup.as_ref().map(text),
                "architecture": std::env::consts::ARCH,
                "holdfast_version": task::version(),
                "diff": plan.diff(),
            });
            writeln!(io::stdout(), "{result:#}")?;
        } else {
            if !self.write {
                // A pager that was quit early is no reason to withhold the report.
                print_diff(&plan.diff()).or_else(ignore_closed_pipe)?;
            }
            let lines = report(&plan, self.write, backup.as_deref());
            lines.iter().try_for_each(|line| writeln!(io::stderr(), "{}", printable(line)))?;
        }
        install::warn_unless_static();
        Ok(ExitCode::SUCCESS)
    }

    fn take_back(&self) -> anyhow::Result<ExitCode> {
        let Undone { restored, unlinked, kept } = adopt::undo(&self.checkout, &modules::names())?;
        let texts = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        let changed = !restored.is_empty() || !unlinked.is_empty();
        if self.json {
            let result = json!({
                "changed": changed,
                "restored": texts(&restored),
                "unlinked": texts(&unlinked),
                "kept": texts(&kept),
                "holdfast_version": task::version(),
            });
            writeln!(io::stdout(), "{result:#}")?;
            return Ok(ExitCode::SUCCESS);
        }
        let done = format!(
            "Restored {} and removed {}.",
            count(restored.len(), "file"),
            count(unlinked.len(), "link")
        );
        writeln!(io::stderr(), "{}", if changed { &done } else { "Nothing to undo." })?;
        for path in texts(&kept) {
            writeln!(
                io::stderr(),
                "Kept {} and holdfast.d, for a task of the checkout's own.",
                printable(&path)
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn ignore_closed_pipe(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
}

fn print_diff(diff: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if !out.is_terminal() {
        return out.write_all(diff.as_bytes());
    }
    diff.lines().try_for_each(|line| {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => Style::new().bold(),
            [b'-', ..] => Style::new().red(),
            [b'+', ..] => Style::new().green(),
            [b'@', ..] => Style::new().cyan(),
            _ => Style::new(),
        };
        writeln!(out, "{}", style.apply_to(printable(line)))
    })
}

fn section(title: &str, notes: &[Note]) -> Vec<String> {
    let mut lines = Vec::new();
    for notes in notes.chunk_by(|a, b| a.path == b.path) {
        lines.push(format!("  {}", notes[0].path));
        lines.extend(notes.iter().map(|note| match &note.task {
            Some(task) => format!("    \"{task}\": {}", note.text),
            None => format!("    not read: {}", note.text),
        }));
    }
    if lines.is_empty() { lines } else { [vec![format!("{title}:")], lines, vec![String::new()]].concat() }
}

fn report(plan: &Plan, written: bool, backup: Option<&Path>) -> Vec<String> {
    let mut lines = section(if written { "Rewritten" } else { "To rewrite" }, &plan.changed);
    lines.extend(section("Left alone", &plan.left));
    if plan.is_empty() {
        lines.push("Nothing to change.".into());
        return lines;
    }
    let [rewrite, remove, copy, add] = match written {
        true => ["Rewrote", "Removed", "Copied", "Added"],
        false => ["Would rewrite", "Would remove", "Would copy", "Would add"],
    };
    lines.push(format!(
        "{rewrite} {}, leaving {} alone.",
        count(plan.changed.len(), "task"),
        plan.left.len()
    ));
    for path in &plan.removed {
        lines.push(format!("{remove} {}, which would run instead of the new module.", path.display()));
    }
    lines.extend(plan.executable.map(|_| format!("{copy} this executable to {EXECUTABLE}.")));
    if !plan.links.is_empty() {
        lines
            .push(format!("{add} {} to {EXECUTABLE}, where Ansible looks.", count(plan.links.len(), "link")));
    }
    lines.extend(backup.map(|directory| format!("The files as they were are in {}.", directory.display())));
    lines.push(install::architecture());
    lines.extend((!written).then(|| "Nothing was written. Add --write to apply all of this.".into()));
    lines
}
