//! Writing and moving files so that a crash at any moment leaves each one whole.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use xattr::FileExt;

const SELINUX_LABEL: &str = "security.selinux";

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {source}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub source: io::Error,
}

/// Replaces `path` in one step. The file gets the owner, mode and SELinux label of `like`; without
/// that, only its owner can read it.
pub fn write(path: &Path, bytes: &[u8], like: Option<&Path>) -> Result<(), WriteError> {
    let staged = staged_path(path);
    let outcome = make_folder_for(path)
        .and_then(|()| stage(&staged, bytes, like))
        .and_then(|()| fs::rename(&staged, path))
        .and_then(|()| sync_folder_of(path));
    outcome.map_err(|source| {
        discard_staged(path);
        WriteError { path: path.into(), source }
    })
}

/// Moves a file, over any that is at `to`. It is always in at least one of the two places.
pub fn relocate(from: &Path, to: &Path) -> Result<(), WriteError> {
    let error = |path: &Path| {
        let path = path.to_owned();
        move |source| WriteError { path, source }
    };
    make_folder_for(to).map_err(error(to))?;
    match fs::rename(from, to) {
        // The watched folder is a mount of its own.
        Err(refusal) if refusal.kind() == io::ErrorKind::CrossesDevices => {
            write(to, &fs::read(from).map_err(error(from))?, Some(from))?;
            fs::remove_file(from).inspect_err(|_| drop(fs::remove_file(to))).map_err(error(from))?;
        }
        outcome => outcome.and_then(|()| sync_folder_of(to)).map_err(error(to))?,
    }
    sync_folder_of(from).map_err(error(from))
}

/// Removes what a killed write of `path` left.
pub fn discard_staged(path: &Path) {
    // Should it stay, the kubelet does not read it.
    let _ = fs::remove_file(staged_path(path));
}

/// The kubelet ignores names that start with a dot.
fn staged_path(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".holdfast");
    path.with_file_name(name)
}

fn stage(staged: &Path, bytes: &[u8], like: Option<&Path>) -> io::Result<()> {
    let _ = fs::remove_file(staged);
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(staged)?;
    file.write_all(bytes)?;
    if let Some(like) = like {
        copy_attributes(&File::open(like)?, &file)?;
    }
    file.sync_all()
}

fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let metadata = from.metadata()?;
    fchown(to, Some(metadata.uid()), Some(metadata.gid()))?;
    to.set_permissions(metadata.permissions())?;
    // A file system without labels refuses the question.
    let label = |file: &File| file.get_xattr(SELINUX_LABEL).ok().flatten();
    match label(from) {
        Some(wanted) if label(to).as_ref() != Some(&wanted) => to.set_xattr(SELINUX_LABEL, &wanted),
        _ => Ok(()),
    }
}

fn make_folder_for(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if !folder.is_dir() => {
            DirBuilder::new().mode(0o700).create(folder)?;
            sync_folder_of(folder)
        }
        _ => Ok(()),
    }
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn names(folder: &Path) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o7777
    }

    #[test]
    fn a_replaced_file_keeps_its_mode_and_leaves_nothing_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.yaml");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        write(&path, b"new", Some(&path)).unwrap();
        assert_eq!((fs::read(&path).unwrap(), mode(&path)), (b"new".to_vec(), 0o640));
        assert_eq!(names(folder.path()), ["a.yaml"]);
    }

    #[test]
    fn a_new_file_and_its_new_folder_are_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state/a.journal");
        write(&path, b"new", None).unwrap();
        assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.yaml");
        fs::write(&path, "old").unwrap();
        let error = write(&path, b"new", Some(&folder.path().join("absent"))).unwrap_err();
        assert_eq!(error.path, path);
        assert_eq!(
            (fs::read(&path).unwrap(), names(folder.path())),
            (b"old".to_vec(), vec!["a.yaml".into()])
        );
    }

    #[test]
    fn a_link_left_at_the_staging_name_is_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let (path, other) = (folder.path().join("a.yaml"), folder.path().join("other"));
        fs::write(&other, "other").unwrap();
        symlink(&other, staged_path(&path)).unwrap();
        write(&path, b"new", None).unwrap();
        assert_eq!(fs::read(&other).unwrap(), b"other");
        assert_eq!(names(folder.path()), ["a.yaml", "other"]);
    }
}
