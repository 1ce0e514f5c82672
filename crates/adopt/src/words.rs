//! Command lines and `key=value` arguments, which may have Jinja expressions in them.

/// Stands for an expression while the line is split. No playbook has private-use characters.
const EXPRESSION: char = '\u{e000}';

/// The flags of `oc` that take no word after them.
const SWITCHES: [&str; 5] =
    ["--force", "--ignore-daemonsets", "--delete-local-data", "--delete-emptydir-data", "--disable-eviction"];

/// Splits as a shell would, keeping each `{{ … }}` whole. `None` when the words depend on Jinja
/// statements, or the quotes do not pair.
pub fn split(line: &str) -> Option<Vec<String>> {
    if line.contains("{%") || line.contains(EXPRESSION) {
        return None;
    }
    let expression = pattern!(r"(?s)\{\{.*?\}\}");
    let mut expressions = expression.find_iter(line).map(|found| found.as_str());
    let words = shlex::split(&expression.replace_all(line, EXPRESSION.to_string()))?;
    let mut restore = |word: &String| {
        let mut parts = word.split(EXPRESSION);
        let mut restored = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            restored.push_str(expressions.next()?);
            restored.push_str(part);
        }
        Some(restored)
    };
    words.iter().map(&mut restore).collect()
}

/// The `x` of a text that is `{{ x }}` and nothing else.
pub fn expression(text: &str) -> Option<&str> {
    let inner = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.contains("{{")).then(|| inner.trim())
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// An `oc` or `kubectl` command line.
pub struct ClientCall {
    pub positional: Vec<String>,
    flags: Vec<(String, String)>,
}

impl ClientCall {
    pub fn parse(words: &[String]) -> Option<Self> {
        let (program, rest) = words.split_first()?;
        if !matches!(file_name(program), "oc" | "kubectl") && !program.contains("client_binary") {
            return None;
        }
        let mut call = Self { positional: Vec::new(), flags: Vec::new() };
        let mut rest = rest.iter();
        while let Some(word) = rest.next() {
            if !word.starts_with('-') {
                call.positional.push(word.clone());
            } else if let Some((flag, value)) = word.split_once('=') {
                call.flags.push((flag.into(), value.into()));
            } else if SWITCHES.contains(&word.as_str()) {
                call.flags.push((word.clone(), "true".into()));
            } else {
                call.flags.push((word.clone(), rest.next().cloned().unwrap_or_default()));
            }
        }
        Some(call)
    }

    /// Removes a flag, under any of its names, and gives its value.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        let index = self.flags.iter().position(|(flag, _)| names.contains(&flag.as_str()))?;
        Some(self.flags.remove(index).1)
    }

    /// The options that reach the same server, once all other flags are taken.
    pub fn connection(mut self) -> Result<Vec<(&'static str, String)>, String> {
        let kubeconfig = self.take(&["--config", "--kubeconfig"]);
        let kubeconfig = kubeconfig.ok_or("it does not say which kubeconfig it uses")?;
        let mut options = vec![("kubeconfig", kubeconfig)];
        options.extend(self.take(&["--context"]).map(|context| ("context", context)));
        options.extend(self.take(&["--server", "-s"]).map(|server| ("host", server)));
        match self.flags.first() {
            Some((flag, _)) => Err(format!("the module has nothing for its `{flag}`")),
            None => Ok(options),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_stay_whole() {
        let words = split(r#"run "{{ a['b c'] }}" --x={{ d | e("f") }}/{{ g }} 'h i'"#);
        let expected = ["run", "{{ a['b c'] }}", r#"--x={{ d | e("f") }}/{{ g }}"#, "h i"];
        assert_eq!(words.unwrap(), expected);
    }

    #[test]
    fn lines_whose_words_are_unknown_are_refused() {
        assert_eq!(split("curl {% if a %}-k{% endif %}"), None);
        assert_eq!(split("echo 'open"), None);
    }
}
