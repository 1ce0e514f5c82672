//! A task being rewritten. Keys that are not touched keep their text, and no comment is dropped.

use std::collections::BTreeSet;

use crate::source::Node;
use crate::tasks::Task;

/// Options that are written as a list of one, so that a comma or a template cannot split them.
const LIST_OPTIONS: [&str; 3] = ["apis", "nodes", "pods"];

struct Entry {
    key: String,
    /// Comments and blank lines between the previous key and this one.
    above: Vec<String>,
    lines: Vec<String>,
    /// The comments within `lines`, to be rescued when those go.
    comments: Vec<String>,
}

pub struct TaskEditor<'a> {
    task: Task<'a>,
    /// What stands before the first key, such as `  - `.
    dash: String,
    indent: String,
    entries: Vec<Entry>,
    /// Comments of the retry loop, which now explain `timeout`.
    timeout_comments: Vec<String>,
}

impl<'a> TaskEditor<'a> {
    pub fn of(task: &Task<'a>) -> Result<Self, String> {
        let mut editor = Self::beside(task)?;
        if task.node.has_alias() {
            return Err("it uses a YAML alias".into());
        }
        let mut keys = BTreeSet::new();
        if let Some(key) = task.keys().find(|key| !keys.insert(*key)) {
            return Err(format!("it has `{key}` twice"));
        }
        let mut done = task.lines().start;
        for entry in task.node.entries() {
            let range = task.entry_lines(entry);
            let mut lines = task.source.lines(range.clone());
            if editor.entries.is_empty() {
                lines[0] = lines[0].replacen('-', " ", 1);
            }
            let comments = range.clone().filter_map(|line| task.source.comment_on(line));
            editor.entries.push(Entry {
                key: entry.0.text().unwrap_or_default().to_owned(),
                above: task.source.lines(done..range.start),
                lines,
                comments: comments.map(String::from).collect(),
            });
            done = range.end;
        }
        Ok(editor)
    }

    /// A new task for the same list as `task`.
    pub fn new(task: &Task<'a>, name: &str) -> Result<Self, String> {
        let mut editor = Self::beside(task)?;
        editor.set("name", name);
        Ok(editor)
    }

    fn beside(task: &Task<'a>) -> Result<Self, String> {
        let first_key = task.node.entries().first().filter(|_| !task.node.flow);
        let dash = first_key.map_or("", |(key, _)| task.source.before(key));
        if !pattern!("^ *- +$").is_match(dash) {
            return Err("it is not written as a plain `- key: value` block".into());
        }
        Ok(Self {
            task: task.clone(),
            dash: dash.to_owned(),
            indent: " ".repeat(dash.len()),
            entries: Vec::new(),
            timeout_comments: Vec::new(),
        })
    }

    /// Takes over these keys from the task beside, without the comments above them.
    pub fn copy(&mut self, keys: &[&str]) -> Result<(), String> {
        let entries = Self::of(&self.task)?.entries.into_iter();
        let wanted = entries.filter(|entry| keys.contains(&entry.key.as_str()));
        self.entries.extend(wanted.map(|entry| Entry { above: Vec::new(), ..entry }));
        Ok(())
    }

    /// Takes over the keys that say where, as whom and under which tags the task beside runs.
    pub fn copy_placement(&mut self) -> Result<(), String> {
        self.copy(&["delegate_to", "run_once", "connection", "remote_user", "tags"])?;
        self.copy(&["become", "become_user", "become_method"])
    }

    pub fn remove_retries(&mut self) {
        for key in ["until", "retries", "delay"] {
            let comments = self.remove(key);
            self.timeout_comments.extend(comments);
        }
    }

    /// Gives the comments that went with the key.
    fn remove(&mut self, key: &str) -> Vec<String> {
        let mut comments = Vec::new();
        for entry in self.entries.extract_if(.., |entry| entry.key == key) {
            let above = entry.above.iter().map(|line| line.trim().to_owned());
            comments.extend(above.filter(|line| !line.is_empty()).chain(entry.comments));
        }
        comments
    }

    /// Calls `module`: in place of the old one, or as a new task's.
    pub fn call(&mut self, module: &str, options: &[(&str, String)]) {
        let indent = format!("{}  ", self.indent);
        let mut lines = vec![format!("{}{module}:", self.indent)];
        let mut comments = self.remove("args");
        if !options.iter().any(|(name, _)| *name == "timeout") {
            comments.append(&mut self.timeout_comments);
        }
        for (name, value) in options {
            lines.extend(self.option(&indent, name, value));
        }
        self.put(self.task.action().unwrap_or(module), module, lines, comments);
    }

    /// Sets an option of the task's own module, once for each name. An old value must be on one line.
    pub fn set_option(&mut self, name: &str, value: &str) -> Result<(), String> {
        let (source, unfit) = (self.task.source, "its options are not written one to a line");
        let options = self
            .task
            .arguments_node()
            .filter(|node| !node.flow && node.span.is_empty() == node.entries().is_empty());
        let entries = options.ok_or(unfit)?.entries();
        let indent = entries
            .first()
            .map_or(format!("{}  ", self.indent), |(first, _)| source.before(first).to_owned());
        let mut lines = self.option(&indent, name, value);
        let old =
            entries.iter().find(|(key, _)| key.text() == Some(name)).map(|old| self.task.entry_lines(old));
        let entry = self.entry(self.task.action().unwrap_or_default()).ok_or(unfit)?;
        let Some(old) = old else {
            entry.lines.append(&mut lines);
            return Ok(());
        };
        let at = entry
            .lines
            .iter()
            .position(|line| line == source.line(old.start))
            .filter(|_| old.len() == 1)
            .ok_or(unfit)?;
        let comment = source.comment_on(old.start).map(|comment| format!("{indent}{comment}"));
        entry.lines.splice(at..=at, comment.into_iter().chain(lines));
        Ok(())
    }

    fn option(&self, indent: &str, name: &str, value: &str) -> Vec<String> {
        if LIST_OPTIONS.contains(&name) {
            return vec![format!("{indent}{name}:"), format!("{indent}- {}", scalar(value))];
        }
        if name == "mode" {
            // Bare, YAML would read 644 as a decimal number.
            return vec![format!("{indent}{name}: {}", quoted(value))];
        }
        let comments = self.timeout_comments.iter().filter(|_| name == "timeout");
        let mut lines: Vec<_> = comments.map(|comment| format!("{indent}{comment}")).collect();
        lines.push(format!("{indent}{name}: {}", scalar(value)));
        lines
    }

    pub fn set(&mut self, key: &str, value: &str) {
        let line = format!("{}{key}: {}", self.indent, scalar(value));
        self.put(key, key, vec![line], Vec::new());
    }

    pub fn set_script(&mut self, script: &[String]) {
        let mut lines = vec![format!("{}shell: |", self.indent)];
        lines.extend(script.iter().map(|line| format!("{}  {line}", self.indent)));
        self.put("shell", "shell", lines, Vec::new());
    }

    /// Adds to a key that holds one value or a list, such as `when` or `notify`.
    pub fn add(&mut self, key: &str, value: &str) {
        let Some(old) = self.task.node.get(key).filter(|_| self.has(key)) else {
            return self.set(key, value);
        };
        let last = old.items().last().filter(|item| !old.flow && item.text().is_some());
        let dash = last.map(|item| self.task.source.before(item));
        if let Some(dash) = dash.filter(|dash| pattern!("^ *- +$").is_match(dash))
            && let Some(entry) = self.entry(key)
        {
            return entry.lines.push(format!("{dash}{}", scalar(value)));
        }
        self.set_list(key, &[old.texts(), vec![value]].concat());
    }

    pub fn set_list(&mut self, key: &str, items: &[&str]) {
        let mut lines = vec![format!("{}{key}:", self.indent)];
        lines.extend(items.iter().map(|item| format!("{}- {}", self.indent, scalar(item))));
        self.put(key, key, lines, Vec::new());
    }

    /// Takes one item out of a list that is written one to a line.
    pub fn remove_item(&mut self, key: &str, item: &Node) {
        let source = self.task.source;
        let line = source.line_of(item.span.start);
        let comment = source.comment_on(line).map(|comment| format!("{}{comment}", self.indent));
        if let Some(entry) = self.entry(key) {
            entry.lines.retain(|kept| kept != source.line(line));
            entry.above.extend(comment);
        }
    }

    /// The text of a key, to be changed in place.
    pub fn lines_mut(&mut self, key: &str) -> Option<&mut Vec<String>> {
        Some(&mut self.entry(key)?.lines)
    }

    fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    fn entry(&mut self, key: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().rfind(|entry| entry.key == key)
    }

    fn put(&mut self, old_key: &str, key: &str, lines: Vec<String>, comments: Vec<String>) {
        let mut new = Entry { key: key.to_owned(), above: Vec::new(), lines, comments: Vec::new() };
        let indent = self.indent.clone();
        let indented = |comment: &String| format!("{indent}{comment}");
        match self.entry(old_key) {
            Some(old) => {
                new.above.append(&mut old.above);
                new.above.extend(old.comments.iter().chain(&comments).map(indented));
                *old = new;
            }
            None => self.entries.push(new),
        }
    }

    pub fn render(self) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, mut entry) in self.entries.into_iter().enumerate() {
            if index == 0 {
                entry.lines[0] = format!("{}{}", self.dash, entry.lines[0].trim_start());
            }
            lines.append(&mut entry.above);
            lines.append(&mut entry.lines);
        }
        lines
    }
}

/// The value as YAML: bare where that is safe, else in double quotes.
fn scalar(value: &str) -> String {
    let is_bare =
        pattern!(r"^[\w/(][ -~]*$").is_match(value) && !pattern!(r": | #|[: ]$|\{[{%]").is_match(value);
    if is_bare { value.to_owned() } else { quoted(value) }
}

fn quoted(value: &str) -> String {
    serde_json::Value::from(value).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_quoted_when_yaml_would_misread_them() {
        for (value, written) in [
            ("/etc/origin", "/etc/origin"),
            ("a == 'b'", "a == 'b'"),
            ("'a' in b", r#""'a' in b""#),
            ("https://{{ host }}", r#""https://{{ host }}""#),
            ("note: this", r#""note: this""#),
            ("a #1", r#""a #1""#),
            ("two\nlines", r#""two\nlines""#),
            ("", r#""""#),
        ] {
            assert_eq!(scalar(value), written);
        }
    }
}
