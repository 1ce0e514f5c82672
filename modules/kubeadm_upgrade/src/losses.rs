//! What kubeadm would undo. It writes each manifest anew from its configuration, whatever was edited in.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use node::flags::Flags;
use node::manifest::Manifest;
use node::settings::Settings;
use node::{Component, config_file};
use serde_json::Value;
use task::{Cause, Failure, text};

use crate::site::Site;

/// Without the first, no encrypted Secret can be read. Without the second, the cluster looks empty.
const VITAL_FLAGS: [&str; 2] = ["encryption-provider-config", "etcd-prefix"];
/// Without the first, a large etcd takes no writes. Without the second, it finds no log and starts afresh.
const VITAL_ETCD_FLAGS: [&str; 2] = ["quota-backend-bytes", "wal-dir"];
const DEFAULT_DATA_DIR: &str = "/var/lib/etcd";

struct Loss {
    pod: String,
    flag: String,
    is_vital: bool,
}

#[derive(Default)]
struct EtcdLosses {
    flags: Vec<Loss>,
    /// Why it would start on other data.
    data: Option<String>,
}

pub fn check(site: &Site, manifests: &[Manifest], configuration: &Value) -> Result<(), Failure> {
    let mut lost = Vec::from_iter(manifests.iter().flat_map(|new| {
        let old = new.component().and_then(|component| site.manifest(component));
        old.map(|old| between(&old, new)).unwrap_or_default()
    }));
    let etcd = of_etcd(site, configuration).unwrap_or_default();
    lost.extend(etcd.flags);
    let is_vital = etcd.data.is_some() || lost.iter().any(|loss| loss.is_vital);
    let mut problems = Vec::from_iter(etcd.data);
    if !lost.is_empty() {
        lost.sort_by_key(|loss| !loss.is_vital);
        problems.push(format!(
            "kubeadm would drop or change {}. To keep one, add it to extraArgs in the ConfigMap \
             kube-system/kubeadm-config, or give --patches.",
            text::listing(lost.iter().map(|loss| format!("--{} of {}", loss.flag, loss.pod)))
        ));
    }
    if is_vital && !site.options.force {
        let msg = format!("{} holdfast_upgrade_force goes on all the same.", problems.join(" "));
        return Err(Failure::new(Cause::SettingsLost, msg));
    }
    problems.into_iter().for_each(|problem| site.run.warn(problem));
    Ok(())
}

fn between(old: &Manifest, new: &Manifest) -> Vec<Loss> {
    let (had, kept) = (Settings::read(old), Settings::read(new));
    let gone = had.iter().filter(|setting| kept.iter().all(|other| other != *setting));
    gone.map(|(flag, _)| Loss {
        pod: old.name.clone(),
        flag: flag.into(),
        is_vital: VITAL_FLAGS.contains(&flag),
    })
    .collect()
}

/// None where kubeadm leaves etcd alone.
fn of_etcd(site: &Site, configuration: &Value) -> Option<EtcdLosses> {
    let flags = &site.options.kubeadm_flags;
    if configuration["etcd"]["external"].is_object() || flags.get("etcd-upgrade") == Some("false") {
        return None;
    }
    let etcd = site.manifest(Component::Etcd)?;
    let (had, told) = (Settings::read(&etcd), Told::gather(&configuration["etcd"]["local"], flags));
    let gone = VITAL_ETCD_FLAGS.iter().filter(|flag| had.get(flag).is_some_and(|value| !told.has(value)));
    Some(EtcdLosses {
        flags: gone
            .map(|flag| Loss { pod: etcd.name.clone(), flag: (*flag).into(), is_vital: true })
            .collect(),
        data: had.path("data-dir").filter(|data| !told.has_directory(data)).map(|data| {
            format!(
                "etcd's data is in {}, but kubeadm would start it on {}, with old data or none. Set \
                 etcd.local.dataDir in the ConfigMap kube-system/kubeadm-config, or give --patches.",
                data.display(),
                told.data_dir
            )
        }),
    })
}

/// What kubeadm makes etcd's manifest from. The dry run does not show that, so a value that stands here counts as kept.
struct Told {
    data_dir: String,
    text: String,
}

impl Told {
    fn gather(local: &Value, flags: &Flags) -> Self {
        let config = flags.get("config").map(Path::new);
        let upgrade = config.map(config_file::yaml).unwrap_or_default();
        let directories = ["apply", "node"].map(|command| upgrade[command]["patches"]["directory"].as_str());
        let directories = directories.into_iter().chain([flags.get("patches")]).flatten();
        let entries = directories.flat_map(std::fs::read_dir).flatten().flatten();
        let patches = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("etcd"));
        let files = patches.map(|entry| entry.path()).chain(config.map(PathBuf::from));
        let texts = Vec::from_iter(files.map(config_file::text).chain([local.to_string()]));
        Self {
            data_dir: local["dataDir"].as_str().unwrap_or(DEFAULT_DATA_DIR).into(),
            text: texts.join("\n"),
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.flat_map(|line| line.split(|it: char| it.is_whitespace() || "\"',=:{}[]".contains(it)))
    }

    fn has(&self, value: &str) -> bool {
        self.words().any(|word| word == value)
    }

    /// Under any name: a link or a bind mount leads to the same data.
    fn has_directory(&self, directory: &Path) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        let wanted = identity(directory);
        let mut paths = self.words().chain([self.data_dir.as_str()]).filter(|word| word.starts_with('/'));
        paths.any(|path| {
            Path::new(path) == directory || wanted.is_some() && identity(Path::new(path)) == wanted
        })
    }
}
