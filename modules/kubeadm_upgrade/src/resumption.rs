//! kubeadm moves a manifest away before it moves the new one in, and may have been killed in between.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use node::{Host, Overrides};
use task::atomic::{self, Attributes};
use task::{Cause, Failure, Run, file, text};

use crate::kubeadm::SCRATCH;
use crate::record::{self, Record};

/// One that someone else removed is not put back: it would be of the old version, and the host may be no master now.
pub fn restore_moved_manifest(overrides: &Overrides, run: &Run) -> Result<(), Failure> {
    let Some(record) = Record::read()?.filter(|record| !record.kubeadm_succeeded) else { return Ok(()) };
    let started = modified(&record::path());
    let parked = Host::inspect(overrides).manifests.parked;
    let is_parked = |path: &Path| parked.iter().any(|file| file.path.file_name() == path.file_name());
    for (path, old) in record.manifests.iter().filter(|(path, _)| !path.exists() && !is_parked(path)) {
        if !is_between_moves(Path::new(SCRATCH), path, old, started) {
            let msg = format!(
                "{} has been removed since an unfinished upgrade to {}, and not by it. Put it back. If it is to stay \
                 away, as after `kubeadm reset`, remove {}.",
                path.display(),
                text::excerpt(&record.target, 60),
                record::path().display()
            );
            return Err(Failure::new(Cause::PodNotFound, msg));
        }
        if !run.check_mode() {
            atomic::write(path, old.as_bytes(), Attributes::PRIVATE)?;
        }
        run.mark_changed();
        run.warn(format!("{} was missing after an interrupted kubeadm, and is put back.", path.display()));
    }
    Ok(())
}

/// Whether kubeadm holds both the old manifest, and a new one that it has written since it was last `started`.
fn is_between_moves(scratch: &Path, manifest: &Path, old: &str, started: Option<SystemTime>) -> bool {
    let copies = |prefix: &'static str| {
        let directories = fs::read_dir(scratch).into_iter().flatten().flatten();
        directories
            .filter(move |directory| directory.file_name().to_string_lossy().starts_with(prefix))
            .filter_map(|directory| Some(directory.path().join(manifest.file_name()?)))
    };
    copies("kubeadm-upgraded-manifests").any(|new| new.exists() && modified(&new) >= started)
        && copies("kubeadm-backup-manifests")
            .any(|backup| fs::read(backup).is_ok_and(|bytes| file::decode_lossy(&bytes) == old))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const NEW: &str = "kubeadm-upgraded-manifests123";
    const BACKUP: &str = "kubeadm-backup-manifests-2026-01-02-03-04-05";
    const HOUR: Duration = Duration::from_secs(3600);

    fn judge(copies: &[(&str, &str)], started: SystemTime) -> bool {
        let scratch = tempfile::tempdir().unwrap();
        for (directory, text) in copies {
            fs::create_dir(scratch.path().join(directory)).unwrap();
            fs::write(scratch.path().join(directory).join("etcd.yaml"), text).unwrap();
        }
        is_between_moves(scratch.path(), Path::new("/manifests/etcd.yaml"), "old", Some(started))
    }

    #[test]
    fn only_a_manifest_that_the_last_kubeadm_left_between_its_moves_is_put_back() {
        let (before, after) = (SystemTime::now() - HOUR, SystemTime::now() + HOUR);
        assert!(judge(&[(NEW, "new"), (BACKUP, "old")], before));
        assert!(!judge(&[], before));
        assert!(!judge(&[(NEW, "new")], before), "it had not come to that one");
        assert!(!judge(&[(BACKUP, "old")], before), "it had replaced that one");
        assert!(!judge(&[(NEW, "new"), (BACKUP, "older")], before), "the backup is another upgrade's");
        assert!(!judge(&[(NEW, "new"), (BACKUP, "old")], after), "an earlier run left the new one");
    }
}
