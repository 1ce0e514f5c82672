//! One option's value, coerced as AnsibleModule does it and as templating really spells it.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::SignedDuration;
use nix::unistd::{Uid, User};
use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::scalar::{boolean, integer, number, python_type, scalar};
use crate::{Failure, Kind, OptionSpec, list, mapping, text};

/// A year: no wait is longer, and sums of such times cannot overflow a clock.
const MAX_SECONDS: f64 = 365.0 * 24.0 * 3600.0;
/// Linux's `PATH_MAX` with room for a list of paths. Only documents and lists may be longer.
const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    Text(String),
    Bool(bool),
    Int(i64),
    Port(u16),
    Seconds(Duration),
    List(Vec<String>),
    Mapping(Vec<(String, Vec<String>)>),
}

pub(crate) fn coerce(option: &OptionSpec, value: &Value) -> Result<Arg, Failure> {
    let not = |wanted: &str| format!("{} is not {wanted}", text::excerpt(&value.to_string(), 60));
    let converted = match option.kind {
        Kind::Text => short_text(value).map(Arg::Text),
        Kind::Document if value.is_object() => Ok(Arg::Text(format!("{value:#}\n"))),
        Kind::Document => scalar(value).map(Arg::Text),
        Kind::Path => {
            short_text(value).map(|path| Arg::Text(expand_path(&path, |name| std::env::var(name).ok())))
        }
        Kind::Bool => boolean(value).map(Arg::Bool).ok_or_else(|| {
            not("a valid boolean. Valid booleans include: yes, no, true, false, on, off, 1, 0")
        }),
        Kind::Int => integer(value).map(Arg::Int).ok_or_else(|| not("a whole number")),
        Kind::Port => integer(value)
            .and_then(|port| u16::try_from(port).ok())
            .filter(|port| *port > 0)
            .map(Arg::Port)
            .ok_or_else(|| not("a port from 1 to 65535")),
        Kind::Seconds => number(value)
            .or_else(|| Some(value.as_str()?.trim().parse::<SignedDuration>().ok()?.as_secs_f64()))
            .filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds))
            .map(|seconds| Arg::Seconds(Duration::from_secs_f64(seconds.abs())))
            .ok_or_else(|| not("a number of seconds, or a time such as 90s, 5m or 1h30m, from 0 to a year")),
        Kind::List => list::names(value).map(Arg::List),
        Kind::Mapping => mapping::entries(value).map(Arg::Mapping),
        Kind::Choice(choices) => return choice(option.name, choices, value),
    };
    converted.map_err(|reason| {
        Failure::invalid_options(format!(
            "argument '{}' is of type {} and we were unable to convert to {}: {reason}",
            option.name,
            python_type(value),
            if option.kind == Kind::Seconds { "float" } else { option.kind.ansible_type() },
        ))
    })
}

/// For an option that takes a time or something else, and so is declared as text.
pub fn parse_time(name: &'static str, text: &str) -> Result<Duration, Failure> {
    match coerce(&OptionSpec::new(name, Kind::Seconds, ""), &text.into())? {
        Arg::Seconds(time) => Ok(time),
        _ => Err(Failure::bug("a time was read as something else")),
    }
}

fn short_text(value: &Value) -> Result<String, String> {
    let text = scalar(value)?;
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("it is longer than the limit of {}", text::size(MAX_TEXT_BYTES as u64)));
    }
    Ok(text)
}

fn choice(name: &str, choices: &[&str], value: &Value) -> Result<Arg, Failure> {
    let given = scalar(value).unwrap_or_else(|_| value.to_string());
    if choices.contains(&given.as_str()) {
        return Ok(Arg::Text(given));
    }
    Err(Failure::invalid_options(format!(
        "value of {name} must be one of: {}, got: {}",
        choices.join(", "),
        text::excerpt(&given, 60)
    )))
}

/// Like Python's `expandvars` and then `expanduser`: what is not known stays as it is.
fn expand_path(path: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:(\w+)|\{(\w+)\})").expect("a valid pattern"));
    let path = VARIABLE.replace_all(path, |found: &Captures| {
        let name = found.get(1).or(found.get(2));
        name.and_then(|name| variable(name.as_str())).unwrap_or_else(|| found[0].to_owned())
    });
    let Some(after_tilde) = path.strip_prefix('~') else {
        return path.into_owned();
    };
    let (user, rest) = after_tilde.split_at(after_tilde.find('/').unwrap_or(after_tilde.len()));
    let home_of = |user: nix::Result<Option<User>>| Some(user.ok()??.dir.to_str()?.to_owned());
    let home = match user {
        "" => variable("HOME").or_else(|| home_of(User::from_uid(Uid::current()))),
        name => home_of(User::from_name(name)),
    };
    home.map_or_else(|| path.to_string(), |home| home + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(kind: Kind, value: Value) -> Result<Arg, String> {
        coerce(&OptionSpec::new("x", kind, ""), &value).map_err(|failure| failure.msg)
    }

    #[test]
    fn values_are_taken_as_ansible_spells_them() {
        for (kind, value, expected) in [
            (Kind::Bool, json!("YES"), Arg::Bool(true)),
            (Kind::Bool, json!(" t "), Arg::Bool(true)),
            (Kind::Bool, json!(0), Arg::Bool(false)),
            (Kind::Bool, json!(false), Arg::Bool(false)),
            (Kind::Seconds, json!("600"), Arg::Seconds(Duration::from_secs(600))),
            (Kind::Seconds, json!(0.25), Arg::Seconds(Duration::from_millis(250))),
            (Kind::Seconds, json!("-0"), Arg::Seconds(Duration::ZERO)),
            (Kind::Seconds, json!("90s"), Arg::Seconds(Duration::from_secs(90))),
            (Kind::Seconds, json!(" 5 min\n"), Arg::Seconds(Duration::from_secs(300))),
            (Kind::Seconds, json!("1h30m"), Arg::Seconds(Duration::from_secs(5400))),
            (Kind::Seconds, json!("1.5h"), Arg::Seconds(Duration::from_secs(5400))),
            (Kind::Seconds, json!("250ms"), Arg::Seconds(Duration::from_millis(250))),
            (Kind::Port, json!("8443\n"), Arg::Port(8443)),
            (Kind::Int, json!(30.0), Arg::Int(30)),
            (Kind::Text, json!(7), Arg::Text("7".into())),
            (Kind::Document, json!(" a\r\n"), Arg::Text(" a\r\n".into())),
            (Kind::Document, json!({"a": 1}), Arg::Text("{\n  \"a\": 1\n}\n".into())),
        ] {
            assert_eq!(coerced(kind, value), Ok(expected));
        }
    }

    #[test]
    fn a_bad_value_is_named() {
        for (kind, value, words) in [
            (Kind::Bool, json!("maybe"), "convert to bool: \"maybe\" is not a valid boolean"),
            (Kind::Seconds, json!("soon"), "argument 'x' is of type str and we were unable"),
            (Kind::Seconds, json!("-5m"), "from 0 to a year"),
            (Kind::Seconds, json!("5m ago"), "from 0 to a year"),
            (Kind::Seconds, json!("9000h"), "from 0 to a year"),
            (Kind::Seconds, json!("1h30"), "such as 90s, 5m or 1h30m"),
            (Kind::Seconds, json!("5M"), "such as 90s, 5m or 1h30m"),
            (Kind::Seconds, json!("1d"), "such as 90s, 5m or 1h30m"),
            (Kind::Seconds, json!(-1), "-1 is not a number of seconds"),
            (Kind::Seconds, json!("nan"), "is not a number of seconds"),
            (Kind::Seconds, json!(1e300), "from 0 to a year"),
            (Kind::Seconds, json!(true), "of type bool"),
            (Kind::Port, json!(65536), "not a port"),
            (Kind::Port, json!(0), "not a port"),
            (Kind::Int, json!(1.5), "not a whole number"),
            (Kind::Text, json!(["a"]), "a list is not text"),
            (Kind::Path, json!("a".repeat(20_000)), "limit of 16 KiB"),
            (Kind::Choice(&["a", "b"]), json!("c"), "value of x must be one of: a, b, got: c"),
        ] {
            let msg = coerced(kind, value).unwrap_err();
            assert!(msg.contains(words), "{msg}");
        }
    }

    #[test]
    fn paths_expand_what_is_known() {
        let variable = |name: &str| (name == "HOME").then(|| "/home/me".to_owned());
        for (path, expanded) in [
            ("~/.kube/config", "/home/me/.kube/config"),
            ("${HOME}x/$HOME/$UNSET", "/home/mex//home/me/$UNSET"),
            ("~root/a", "/root/a"),
            ("a/~/b$", "a/~/b$"),
        ] {
            assert_eq!(expand_path(path, variable), expanded);
        }
    }

    #[test]
    fn any_text_is_coerced_or_refused_and_no_list_holds_an_empty_name() {
        let pieces = [
            "[", "]", "(", ")", "u'", "'", "\"", ",", " ", "\\", "a", "é", "None", "~/", "${", "}", "-",
            "1e9", "\0",
        ];
        let kinds = [Kind::Text, Kind::Path, Kind::Bool, Kind::Int, Kind::Port, Kind::Seconds, Kind::List];
        let mut random = fastrand::Rng::with_seed(1);
        let mut lists = 0;
        for _ in 0..5000 {
            let text: String = (0..random.usize(1..9)).map(|_| random.choice(pieces).unwrap()).collect();
            for kind in kinds {
                match coerced(kind, json!(text)) {
                    Ok(Arg::List(names)) => {
                        lists += 1;
                        assert!(names.iter().all(|name| !name.trim().is_empty()), "{text:?}");
                    }
                    Ok(_) => {}
                    Err(msg) => assert!(msg.starts_with("argument 'x'"), "{msg}"),
                }
            }
        }
        assert!(lists > 1000);
    }
}
