//! A YAML file as a tree that remembers where each node and comment stands.

use std::ops::Range;
use std::path::PathBuf;

use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};

/// Real playbooks nest about ten deep. The limit keeps every recursive walk shallow.
const MAX_DEPTH: usize = 64;
const BOM: &str = "\u{feff}";

#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    /// Never expanded: editing the anchor's text would change every other use of it.
    Alias,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// Byte offsets. Empty for a value that was left out.
    pub span: Range<usize>,
    /// Written in brackets or braces.
    pub flow: bool,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text.trim()),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Of repeated keys the last counts, as in Ansible.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let mut entries = self.entries().iter();
        entries.rfind(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    /// Every scalar value in or under this node.
    pub fn texts(&self) -> Vec<&str> {
        match &self.value {
            Value::Text(text) => vec![text.trim()],
            Value::List(items) => items.iter().flat_map(Node::texts).collect(),
            Value::Map(entries) => entries.iter().flat_map(|(_, value)| value.texts()).collect(),
            Value::Alias => Vec::new(),
        }
    }

    pub fn has_alias(&self) -> bool {
        matches!(self.value, Value::Alias)
            || self.items().iter().any(Node::has_alias)
            || self.entries().iter().any(|(_, value)| value.has_alias())
    }
}

/// Lines to put in the place of others.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: PathBuf,
    pub replaces: Range<usize>,
    pub lines: Vec<String>,
}

impl Edit {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path
            && self.replaces.start < other.replaces.end
            && other.replaces.start < self.replaces.end
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    /// Relative to the checkout.
    pub path: PathBuf,
    pub root: Node,
    text: String,
    bom: bool,
    line_starts: Vec<usize>,
    comment_starts: Vec<usize>,
}

impl Source {
    pub fn parse(path: PathBuf, content: &str) -> Result<Self, String> {
        let text = content.strip_prefix(BOM).unwrap_or(content);
        if text.match_indices('\r').any(|(at, _)| !text[at..].starts_with("\r\n")) {
            return Err("it has a carriage return that ends no line".into());
        }
        let (root, comment_starts) = tree(text)?;
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        Ok(Self {
            path,
            root,
            bom: text.len() < content.len(),
            line_starts: std::iter::once(0).chain(breaks).collect(),
            text: text.to_owned(),
            comment_starts,
        })
    }

    /// The file's exact content.
    pub fn content(&self) -> String {
        self.mark().to_owned() + &self.text
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    /// Lines count from 0.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    pub fn lines_of(&self, span: Range<usize>) -> Range<usize> {
        self.line_of(span.start)..self.line_of(span.end.saturating_sub(1).max(span.start)) + 1
    }

    /// Without its line break.
    pub fn line(&self, line: usize) -> &str {
        self.slice(line..line + 1).trim_end_matches(['\r', '\n'])
    }

    pub fn lines(&self, lines: Range<usize>) -> Vec<String> {
        lines.map(|line| self.line(line).to_owned()).collect()
    }

    /// What stands on a node's first line before it.
    pub fn before(&self, node: &Node) -> &str {
        &self.text[self.start_of(self.line_of(node.span.start))..node.span.start]
    }

    pub fn comment_on(&self, line: usize) -> Option<&str> {
        let (start, end) = (self.start_of(line), self.start_of(line + 1));
        let next = self.comment_starts.partition_point(|at| *at < start);
        let at = *self.comment_starts.get(next).filter(|at| **at < end)?;
        Some(self.text[at..end].trim_end())
    }

    pub fn is_comment(&self, line: usize) -> bool {
        self.comment_on(line) == Some(self.line(line).trim())
    }

    /// The file after those of `edits` that are for it.
    pub fn edited(&self, edits: &[Edit]) -> Result<Self, String> {
        let mut edits: Vec<_> = edits.iter().filter(|edit| edit.path == self.path).collect();
        edits.sort_by_key(|edit| edit.replaces.start);
        let line_break = if self.slice(0..1).ends_with("\r\n") { "\r\n" } else { "\n" };
        let mut content = self.mark().to_owned();
        let mut done = 0;
        for edit in edits {
            if edit.replaces.start < done {
                return Err("two of its parts share a line".into());
            }
            content.push_str(self.slice(done..edit.replaces.start));
            for line in &edit.lines {
                content.push_str(line);
                content.push_str(line_break);
            }
            done = edit.replaces.end;
        }
        Self::parse(self.path.clone(), &(content + &self.text[self.start_of(done)..]))
    }

    fn mark(&self) -> &'static str {
        if self.bom { BOM } else { "" }
    }

    fn start_of(&self, line: usize) -> usize {
        self.line_starts.get(line).copied().unwrap_or(self.text.len())
    }

    fn slice(&self, lines: Range<usize>) -> &str {
        &self.text[self.start_of(lines.start)..self.start_of(lines.end)]
    }
}

/// A collection whose end has not been read yet.
struct Open {
    start: usize,
    flow: bool,
    children: Vec<Node>,
}

impl Open {
    fn close(self, is_map: bool, closer_end: usize) -> Node {
        // A block collection has no closing mark: the parser puts its end at whatever comes next.
        let written = self.children.iter().filter(|child| !child.span.is_empty());
        let last = written.map(|child| child.span.end).max();
        let end = if self.flow { closer_end } else { last.unwrap_or(self.start) };
        let value = if is_map {
            let mut children = self.children.into_iter();
            Value::Map(std::iter::from_fn(|| Some((children.next()?, children.next()?))).collect())
        } else {
            Value::List(self.children)
        };
        Node { value, span: self.start..end, flow: self.flow }
    }
}

fn tree(text: &str) -> Result<(Node, Vec<usize>), String> {
    let mut open: Vec<Open> = Vec::new();
    let mut root = None;
    let mut comments = Vec::new();
    for next in Parser::new_from_str(text) {
        let (event, span) = next.map_err(|error| format!("it is not valid YAML: {error}"))?;
        let range = span.byte_range().unwrap_or_default();
        let written = text.get(range.clone()).unwrap_or_default().trim_end();
        let start = text.floor_char_boundary(range.start);
        let leaf = |value| Node { value, span: start..start + written.len(), flow: false };
        let node = match event {
            Event::Comment(..) => {
                comments.push(start);
                continue;
            }
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                if open.len() == MAX_DEPTH {
                    return Err(format!("it nests deeper than the limit of {MAX_DEPTH} levels"));
                }
                let flow = style == StructureStyle::Flow;
                open.push(Open { start, flow, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(collection) = open.pop() else { continue };
                collection.close(event == Event::MappingEnd, start + written.len().min(1))
            }
            Event::Scalar(value, ..) => leaf(Value::Text(value.into_owned())),
            Event::Alias(_) => leaf(Value::Alias),
            _ => continue,
        };
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if root.is_none() => root = Some(node),
            None => return Err("it holds more than one YAML document".into()),
        }
    }
    comments.sort_unstable();
    let empty = Node { value: Value::List(Vec::new()), span: 0..0, flow: false };
    Ok((root.unwrap_or(empty), comments))
}
