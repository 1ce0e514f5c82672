//! The options as validated types.

use std::path::PathBuf;
use std::time::Duration;

use node::Overrides;
use node::manifest::Edit;
use node::runtime::pull;
use task::{Args, Failure, text};

pub const ALL: &str = "all";
/// The options that edit a manifest.
pub const EDITS: [&str; 3] = ["image", "flags", "host_paths"];
/// Each costs a few parses of the manifest.
const MAX_HOST_PATHS: usize = 64;

#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) names: Vec<String>,
    pub(crate) except: Vec<String>,
    pub(crate) if_running: bool,
    pub(crate) unless_expired: bool,
    pub(crate) goal: Goal,
    pub(crate) source: Option<Source>,
    pub(crate) manifest_dir: Option<PathBuf>,
    pub(crate) runtime_endpoint: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) stable_for: Duration,
    /// `None` if the user has not said.
    pub(crate) rollback: Option<bool>,
    pub(crate) wait: bool,
    pub(crate) extra_images: Vec<String>,
    pub(crate) auth_file: Option<PathBuf>,
    pub(crate) pull_timeout: Duration,
    pub(crate) preflight: bool,
    pub(crate) force: bool,
    pub(crate) grace_period: Option<Duration>,
    pub(crate) restart_kubelet: KubeletRestart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Restarted,
    Stopped,
    Started,
    /// The containers are stopped and the manifest stays, for a kubelet that starts later.
    Interrupted,
}

#[derive(Clone, Debug)]
pub enum Source {
    Content(String),
    File(PathBuf),
    Edit(Edit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeletRestart {
    Unit,
    Signal,
    Never,
}

impl Options {
    pub(crate) fn new(args: &Args) -> Result<Self, Failure> {
        let edit = Edit {
            image: args.optional("image"),
            all_containers: args.get("all_containers")?,
            flags: args.optional("flags").unwrap_or_default(),
            host_paths: args.list("host_paths"),
        };
        let edits = EDITS.iter().any(|option| args.is_given(option));
        let options = Self {
            names: args.list("name"),
            except: args.list("except"),
            if_running: args.get("if_running")?,
            unless_expired: args.get("unless_expired")?,
            goal: match args.get::<String>("state")?.as_str() {
                "stopped" => Goal::Stopped,
                "started" => Goal::Started,
                // So that an edit's second run changes nothing.
                _ if edits && !args.is_given("state") => Goal::Started,
                _ => Goal::Restarted,
            },
            source: (args.optional("content").map(Source::Content))
                .or(args.optional("src").map(Source::File))
                .or(edits.then_some(Source::Edit(edit))),
            manifest_dir: args.optional("manifest_dir"),
            runtime_endpoint: args.optional("runtime_endpoint"),
            timeout: args.get("timeout")?,
            stable_for: args.get("stable_for")?,
            rollback: args.optional("rollback").filter(|_| args.is_given("rollback")),
            wait: args.get("wait")?,
            extra_images: args.list("extra_images"),
            auth_file: args.optional("auth_file"),
            pull_timeout: args.get("pull_timeout")?,
            preflight: args.get("preflight")?,
            force: args.get("force")?,
            grace_period: args.optional("grace_period"),
            restart_kubelet: match args.get::<String>("restart_kubelet")?.as_str() {
                "signal" => KubeletRestart::Signal,
                "never" => KubeletRestart::Never,
                _ => KubeletRestart::Unit,
            },
        };
        options.problem().map_or(Ok(options), |problem| Err(Failure::invalid_options(problem)))
    }

    pub(crate) fn pulling(&self) -> pull::Options {
        let Self { auth_file, pull_timeout, timeout, preflight, .. } = self.clone();
        pull::Options { auth_file, pull_timeout, timeout, preflight }
    }

    pub(crate) fn overrides(&self) -> Overrides {
        let Self { manifest_dir, runtime_endpoint, .. } = self.clone();
        Overrides { manifest_dir, runtime_endpoint, ..Overrides::default() }
    }

    fn problem(&self) -> Option<String> {
        let is_path = |name: &&String| name.contains(['/', '\0']) || name.starts_with('.');
        if let Some(name) = self.names.iter().find(is_path) {
            return Some(format!(
                "name must be a pod's name, a component or a plain file name, not the path {}. Give the directory \
                 as manifest_dir.",
                text::excerpt(name, 100)
            ));
        }
        if let Some(Source::Edit(edit)) = &self.source
            && let Some(problem) = problem_of(edit)
        {
            return Some(problem);
        }
        let problem = if self.names.is_empty() {
            "name is empty. Give at least one pod, or all."
        } else if self.source.is_some() && self.goal == Goal::Stopped {
            "content, src, image, flags and host_paths need state started or restarted."
        } else if self.source.is_some() && (self.names.len() > 1 || self.names[0] == ALL) {
            "content, src, image, flags and host_paths are for one pod, so name must be that one pod."
        } else if self.wait && self.goal != Goal::Stopped && self.stable_for >= self.timeout {
            "timeout must be longer than stable_for, or no pod could be proved in time."
        } else {
            return None;
        };
        Some(problem.into())
    }
}

fn problem_of(Edit { image, flags, host_paths, .. }: &Edit) -> Option<String> {
    if let Some(image) = image.as_ref().filter(|image| !node::image::is_reference(image)) {
        return Some(format!("image is not an image's name: {}", text::excerpt(image, 100)));
    }
    for (name, values) in flags {
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
        let is_same = |(other, _): &&(String, _)| other.replace('_', "-") == name.replace('_', "-");
        let problem = if !is_name {
            "is not a flag's name. Write name: value, without the dashes before it"
        } else if flags.iter().filter(is_same).count() > 1 {
            "is given twice"
        } else if values.iter().any(|value| value.contains(char::is_control)) {
            "has a line break or another control character in its value. Use `| trim`, or `>-` for a long one"
        } else {
            continue;
        };
        // What follows an equals sign may be a secret.
        return Some(format!("{} in flags {problem}.", text::excerpt(name.split(['=', ' ']).next()?, 60)));
    }
    if host_paths.len() > MAX_HOST_PATHS {
        return Some(format!("host_paths has more than {MAX_HOST_PATHS} items."));
    }
    let is_unfit = |path: &&String| {
        !path.starts_with('/')
            || path.split('/').all(|part| ["", "."].contains(&part))
            || path.split('/').any(|part| part == "..")
            || path.contains(|character: char| character == ':' || character.is_control())
    };
    let path = text::excerpt(host_paths.iter().find(is_unfit)?, 100);
    Some(format!(
        "{path} in host_paths must be an absolute path below /, without .. or a colon. It is mounted at the same place."
    ))
}
