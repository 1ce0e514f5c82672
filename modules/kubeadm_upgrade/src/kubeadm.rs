//! Running kubeadm, and reading what it prints.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cluster::Version;
use node::logs;
use node::manifest::Manifest;
use serde_json::Value;
use task::atomic::{self, Attributes, WriteError};
use task::{Cause, Deadline, Failure, file};
use tokio::process::Child;

use crate::options::Options;
use crate::record::{self, Command};

/// Loading the program from a busy disk takes seconds.
const QUICK: Duration = Duration::from_secs(30);
/// `upgrade node` refuses these.
const ONLY_FOR_APPLY: [&str; 7] = [
    "--yes",
    "-y",
    "--force",
    "-f",
    "--print-config",
    "--allow-experimental-upgrades",
    "--allow-release-candidate-upgrades",
];
/// kubeadm's own scratch directory, where even a dry run leaves some.
pub const SCRATCH: &str = "/etc/kubernetes/tmp";
/// A dry run prints every Node several times.
const MAX_OUTPUT: u64 = 256 << 20;

pub struct Kubeadm(PathBuf);

impl Kubeadm {
    /// The installed one, if it can upgrade to `target`.
    pub async fn find(target: Version) -> Result<Self, Failure> {
        let unfit = |problem: String| {
            let remedy = format!("Have holdfast_upgrade_kubeadm_command install {target}.");
            Failure::new(Cause::VersionMismatch, format!("{problem}. {remedy}"))
        };
        let kubeadm = Self(node::locate("kubeadm").ok_or_else(|| unfit("kubeadm is not installed".into()))?);
        let printed = kubeadm.ask(&["version", "--output=short"]).await.map_err(unfit)?;
        match Version::parse(&printed) {
            Some(own) if own >= target && own.minors_ahead_of(target) == Some(0) => Ok(kubeadm),
            _ => Err(unfit(format!("{} is {}", kubeadm.0.display(), task::text::excerpt(&printed, 60)))),
        }
    }

    /// Every image of a cluster with this configuration, at the new version.
    pub async fn images(&self, mut configuration: Value, options: &Options) -> Result<Vec<String>, Failure> {
        configuration["kubernetesVersion"] = options.full_version.clone().into();
        let path = record::beside("configuration.json");
        record::create_directory()?;
        atomic::write(&path, configuration.to_string().as_bytes(), Attributes::PRIVATE)?;
        let printed = self.ask(&["config", "images", "list", "--config", &path.to_string_lossy()]).await;
        let _ = fs::remove_file(path);
        let printed = printed
            .map_err(|why| Failure::new(Cause::KubeadmFailed, format!("kubeadm lists no images: {why}")))?;
        Ok(printed.split_whitespace().map(str::to_owned).collect())
    }

    /// kubeadm's own checks. Returns the manifests that it would write; etcd's is not among them.
    pub async fn dry_run(
        &self,
        command: Command,
        options: &Options,
        deadline: Deadline,
    ) -> Result<Vec<Manifest>, Failure> {
        let (log, before) = (record::beside("dry-run.log"), scratch());
        let mut process = self.upgrade(command, options, &log)?;
        let mut child = process.arg("--dry-run").kill_on_drop(true).spawn().map_err(cannot_run)?;
        let status = deadline.bound(child.wait()).await;
        scratch().difference(&before).for_each(|litter| drop(fs::remove_dir_all(litter)));
        let printed = read(&log);
        let _ = fs::remove_file(log);
        let why = match status {
            Some(Ok(status)) if status.success() => return Ok(manifests_in(&printed)),
            Some(_) => complaint(&printed),
            None => "it did not end in time".into(),
        };
        Err(Failure::new(
            Cause::KubeadmFailed,
            format!("kubeadm's dry run failed, and nothing was changed: {why}."),
        ))
    }

    /// It writes to a file, has a process group of its own and holds the `lock`. So it runs to its end if this run is
    /// killed, and the next run waits for that.
    pub fn start(
        &self,
        command: Command,
        options: &Options,
        log: &Path,
        lock: &File,
    ) -> Result<Child, Failure> {
        let lock = lock.try_clone().map_err(cannot_run)?;
        self.upgrade(command, options, log)?.stdin(lock).process_group(0).spawn().map_err(cannot_run)
    }

    fn upgrade(
        &self,
        command: Command,
        options: &Options,
        log: &Path,
    ) -> Result<tokio::process::Command, Failure> {
        record::create_directory()?;
        let output = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(log);
        let output = output.map_err(WriteError::at(log))?;
        let mut process = tokio::process::Command::new(&self.0);
        process
            .stdout(output.try_clone().map_err(cannot_run)?)
            .stderr(output)
            .stdin(std::process::Stdio::null());
        let is_shared =
            |argument: &&String| !ONLY_FOR_APPLY.contains(&argument.split('=').next().unwrap_or_default());
        match command {
            Command::Apply => {
                process.args(["upgrade", "apply", &options.full_version, "--yes"]).args(&options.kubeadm_args)
            }
            Command::Node => {
                process.args(["upgrade", "node"]).args(options.kubeadm_args.iter().filter(is_shared))
            }
        };
        Ok(process)
    }

    async fn ask(&self, arguments: &[&str]) -> Result<String, String> {
        node::run_program(&self.0.to_string_lossy(), arguments, QUICK).await
    }
}

fn cannot_run(error: std::io::Error) -> Failure {
    Failure::new(Cause::KubeadmFailed, format!("kubeadm cannot be run: {error}."))
}

fn scratch() -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(SCRATCH).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| !path.to_string_lossy().contains("backup")).collect()
}

pub fn read(log: &Path) -> String {
    file::decode_lossy(&file::read_bytes(log, MAX_OUTPUT).unwrap_or_default())
}

/// Its failed checks and its closing error, without the advice on its own flags.
pub fn complaint(printed: &str) -> String {
    let is_advice = |line: &&str| {
        line.starts_with("To see the stack trace") || line.contains("If you know what you are doing")
    };
    let lines = Vec::from_iter(printed.lines().filter(|line| !line.trim().is_empty() && !is_advice(line)));
    let start =
        lines.iter().rposition(|line| line.starts_with("error")).unwrap_or(lines.len().saturating_sub(2));
    let checks = lines[..start].iter().filter(|line| line.contains("[ERROR"));
    let words =
        Vec::from_iter(lines[start..].iter().chain(checks).take(8).map(|line| logs::clean(line.trim())));
    match words.join(" ").trim_start_matches("error: ").trim_end_matches('.') {
        "" => "it printed nothing".into(),
        words => words.into(),
    }
}

fn manifests_in(printed: &str) -> Vec<Manifest> {
    let files = printed.split("[dryrun] Would write file ").skip(1).filter_map(|file| file.split_once('\n'));
    let manifest = |(_, rest): (&str, &str)| {
        // Releases before 1.32 indent it by a tab.
        let lines =
            rest.lines().take_while(|line| !line.starts_with('[')).map(|line| line.trim_start_matches('\t'));
        Manifest::parse(Vec::from_iter(lines).join("\n").as_bytes()).ok()
    };
    files.filter_map(manifest).collect()
}
