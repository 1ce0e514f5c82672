//! What a task's `until` waits for, and how long its `retries` and `delay` let it wait.

use crate::tasks::Task;
use crate::words;

// Ansible's own defaults.
const RETRIES: &str = "3";
const DELAY: &str = "5";
/// One attempt that has no limit of its own: Ansible's start of a task, and `oc` or `curl` against a busy server.
pub const CLIENT_CALL: &str = "5";

/// The clauses of `until` in one spelling: no spaces, single quotes, and `R` for the result.
pub fn conditions(task: &Task) -> Vec<String> {
    let result = task.text("register").unwrap_or_default();
    let spell = |clause: &str| {
        let named = pattern!(r"[\w.]+").replace_all(clause, |word: &regex_lite::Captures| {
            match word[0].strip_prefix(result) {
                Some(rest) if rest.is_empty() || rest.starts_with('.') => format!("R{rest}"),
                _ => word[0].to_owned(),
            }
        });
        named.replace('"', "'").split_whitespace().collect()
    };
    let clauses = task.clauses("until").into_iter();
    clauses.flat_map(|clause| pattern!(r"\s+and\s+").split(clause)).map(spell).collect()
}

/// Fails unless the loop, if there is one, ends exactly when the task succeeds.
pub fn only_until_success(task: &Task) -> Result<(), String> {
    all_understood(task, is_success)
}

pub fn is_success(condition: &str) -> bool {
    let success = pattern!(
        r"^(R(is|\|)(succeeded|success|successful)|Risnotfailed|not\(?R(is|\||\.)failed\)?|R\.rc==0|R\.stdout=='ok'|'ok'inR\.stdout)$"
    );
    success.is_match(condition)
}

pub fn all_understood(task: &Task, is_understood: impl Fn(&str) -> bool) -> Result<(), String> {
    if conditions(task).iter().all(|condition| is_understood(condition)) {
        return Ok(());
    }
    Err("its `until` asks for something that the module does not check".into())
}

/// The seconds that the loop waits in all, when one attempt may take `attempt` seconds.
pub fn timeout(task: &Task, attempt: &str) -> Result<String, String> {
    if !task.has("until") {
        return Ok(attempt.to_owned());
    }
    let retries = task.text("retries").unwrap_or(RETRIES);
    fold(retries, task.text("delay").unwrap_or(DELAY), attempt)
        .ok_or_else(|| "its `retries` and `delay` are neither numbers nor plain expressions".into())
}

fn fold(retries: &str, delay: &str, attempt: &str) -> Option<String> {
    let number = |text: &str| text.parse::<f64>().ok().filter(|n| (0.0..1e6).contains(n));
    if let (Some(retries), Some(delay), Some(attempt)) = (number(retries), number(delay), number(attempt)) {
        // Even a loop that never sleeps spends about a second on each attempt.
        return Some((retries.max(1.0) * (delay + attempt).max(1.0)).ceil().to_string());
    }
    let term = |text: &str| match number(text) {
        Some(number) => Some(number.to_string()),
        None => Some(format!("({}) | int", words::expression(text)?)),
    };
    let round = match attempt {
        "0" => term(delay)?,
        _ => format!("({} + {})", term(delay)?, term(attempt)?),
    };
    Some(format!("{{{{ {} * {round} }}}}", term(retries)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_folds_into_its_whole_time() {
        for (retries, delay, attempt, timeout) in [
            ("36", "5", "0", Some("180")),
            ("120", "1", "2", Some("360")),
            ("10", "0", "0", Some("10")),
            ("0", "5", "0", Some("5")),
            ("{{ tries }}", "10", "0", Some("{{ (tries) | int * 10 }}")),
            ("4", "{{ a or b }}", "2", Some("{{ 4 * ((a or b) | int + 2) }}")),
            ("1{{ zeros }}", "5", "0", None),
            ("-1", "5", "0", None),
            ("NaN", "5", "0", None),
        ] {
            assert_eq!(fold(retries, delay, attempt).as_deref(), timeout);
        }
    }
}
