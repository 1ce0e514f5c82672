//! Which manifests the names mean, and whether they can be worked on.

use std::path::Path;

use node::manifest::{self, Manifest, ManifestFile, Role};
use task::{Cause, Failure, text};

use crate::folder::Folder;
use crate::options::{ALL, Source};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// One pod to work on.
#[derive(Clone, Debug)]
pub struct Target {
    pub file_name: String,
    /// The file that is there now. `None` for a pod that is new.
    pub current: Option<ManifestFile>,
    pub is_parked: bool,
    /// The names of parked files that lose to the watched one.
    pub superseded: Vec<String>,
    pub wanted: Document,
}

/// A valid manifest with its bytes.
#[derive(Clone, Debug)]
pub struct Document {
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
}

/// What the folders hold.
pub struct Inventory {
    /// The watched files, then the parked ones that no watched file wins over.
    pub files: Vec<ManifestFile>,
    superseded: Vec<ManifestFile>,
    folder: Folder,
}

impl Target {
    pub fn name(&self) -> &str {
        &self.wanted.manifest.name
    }

    pub fn is_replaced(&self) -> bool {
        self.current.as_ref().is_none_or(|current| current.bytes != self.wanted.bytes)
    }
}

impl Document {
    /// Reads and validates the manifest that the user brings.
    pub fn read(source: &Source, folder: Option<&Folder>) -> Result<Self, Failure> {
        let (origin, bytes, manifest) = match source {
            Source::Content(text) => {
                ("in content".to_owned(), text.clone().into_bytes(), Manifest::parse(text.as_bytes()))
            }
            Source::File(path) => {
                if folder.is_some_and(|folder| is_inside(path, &folder.watched)) {
                    return Err(Failure::invalid_options(format!(
                        "src {} is in the watched folder, where the kubelet reads it already. Move it elsewhere.",
                        path.display()
                    )));
                }
                let file = manifest::read_file(path);
                (path.display().to_string(), file.bytes, file.manifest)
            }
        };
        let manifest = manifest.map_err(|error| {
            Failure::new(
                Cause::ManifestInvalid,
                format!("The new manifest {origin} is not valid: {error}. Nothing was changed."),
            )
        })?;
        Ok(Self { bytes, manifest })
    }
}

impl Inventory {
    pub fn new(folder: &Folder, mut files: Vec<ManifestFile>, parked: Vec<ManifestFile>) -> Self {
        let (superseded, parked): (Vec<_>, Vec<_>) =
            parked.into_iter().partition(|parked| files.iter().any(|watched| wins_over(watched, parked)));
        files.extend(parked);
        Self { files, superseded, folder: folder.clone() }
    }

    pub fn is_parked(&self, file: &ManifestFile) -> bool {
        file.path.starts_with(&self.folder.parked)
    }

    pub fn pod_names(&self) -> Vec<String> {
        self.files.iter().filter_map(ManifestFile::as_run).map(|manifest| manifest.name).collect()
    }

    /// The files that the names mean, each once. Every name but `all` must mean one.
    pub fn named(&self, names: &[String], node_name: &str) -> Result<Vec<&ManifestFile>, Failure> {
        let is_unmatched =
            |name: &&String| *name != ALL && !self.files.iter().any(|file| means(name, file, node_name));
        if let Some(name) = names.iter().find(is_unmatched) {
            return Err(self.not_found(name));
        }
        Ok(self.files.iter().filter(|file| names.iter().any(|name| means(name, file, node_name))).collect())
    }

    /// The pods of these files as they are, in the order in which they are to start.
    pub fn targets(&self, files: &[&ManifestFile]) -> Result<Vec<Target>, Failure> {
        let target = |file: &&ManifestFile| {
            let manifest = file.as_run().ok_or_else(|| invalid(file))?;
            self.target(file.file_name(), Some(file), Document { bytes: file.bytes.clone(), manifest })
        };
        let mut targets = files.iter().map(target).collect::<Result<Vec<_>, _>>()?;
        targets
            .sort_by_key(|target| (target.wanted.manifest.role().is_none(), target.wanted.manifest.role()));
        Ok(targets)
    }

    /// The pod that `new` is for. Only a file name can bring a pod that is not there yet.
    pub fn replacement(&self, name: &str, node_name: &str, new: Document) -> Result<Target, Failure> {
        let is_its_invalid_file = |file: &ManifestFile| {
            file.as_run().is_none()
                && means_pod(name, &new.manifest, node_name)
                && is_named_after(file, &new.manifest)
        };
        let named: Vec<_> = self
            .files
            .iter()
            .filter(|file| means(name, file, node_name) || is_its_invalid_file(file))
            .collect();
        let is_its_own =
            |file: &&&ManifestFile| file.as_run().is_some_and(|old| is_same_pod(&old, &new.manifest));
        let file =
            named.iter().find(is_its_own).or_else(|| named.iter().find(|file| file.as_run().is_none()));
        match (file, named.first()) {
            (Some(file), _) if file.bytes.is_empty() && file.path.metadata().is_ok_and(|it| it.len() > 0) => {
                // It could not be read, so it cannot be backed up.
                Err(invalid(file))
            }
            (Some(file), _) => self.target(file.file_name(), Some(file), new),
            (None, Some(other)) => Err(another_pod(other, &new.manifest)),
            (None, None) if has_manifest_extension(Path::new(name)) => self.target(name.into(), None, new),
            (None, None) => Err(self.not_found(name)),
        }
    }

    fn target(
        &self,
        file_name: String,
        current: Option<&ManifestFile>,
        wanted: Document,
    ) -> Result<Target, Failure> {
        let is_rival = |file: &&ManifestFile| {
            file.file_name() != file_name
                && file.as_run().is_some_and(|other| is_same_pod(&other, &wanted.manifest))
        };
        if let Some(rival) = self.files.iter().find(is_rival) {
            let msg = format!(
                "Both {} and {} define the pod {}, and the kubelet may run either. Move the one that is a backup \
                 out of the folder.",
                current.map_or(self.folder.watched.join(&file_name), |file| file.path.clone()).display(),
                rival.path.display(),
                wanted.manifest.name,
            );
            return Err(Failure::new(Cause::ManifestShadowed, msg));
        }
        let superseded =
            self.superseded.iter().filter(|parked| current.is_some_and(|file| wins_over(file, parked)));
        Ok(Target {
            file_name,
            is_parked: current.is_some_and(|file| self.is_parked(file)),
            superseded: superseded.map(ManifestFile::file_name).collect(),
            current: current.cloned(),
            wanted,
        })
    }

    fn not_found(&self, name: &str) -> Failure {
        let describe = |file: &ManifestFile| {
            let pod = file.as_run().map_or("an invalid manifest".into(), |manifest| manifest.name);
            format!("{pod} ({}{})", file.file_name(), if self.is_parked(file) { ", parked" } else { "" })
        };
        let present = match self.files.is_empty() {
            true => "which holds none. Check the host and manifest_dir".to_owned(),
            false => format!("which holds {}", text::listing(self.files.iter().map(describe))),
        };
        let folder = self.folder.watched.display();
        Failure::new(
            Cause::PodNotFound,
            format!("No static pod matches {} in {folder}, {present}.", text::excerpt(name, 100)),
        )
    }
}

fn means(name: &str, file: &ManifestFile, node_name: &str) -> bool {
    name == file.file_name()
        || match file.as_run() {
            Some(manifest) => name == ALL || means_pod(name, &manifest, node_name),
            // To `all`, a README is not a broken manifest.
            None if !has_manifest_extension(&file.path) => false,
            None => name == ALL || name == stem(file) || means_role(name, usual_role(file)),
        }
}

fn means_pod(name: &str, manifest: &Manifest, node_name: &str) -> bool {
    name == manifest.name
        || name == manifest.pod_name(node_name)
        || manifest.component() == Some(name)
        || means_role(name, manifest.role())
}

/// OpenShift 3's `controllers` holds the scheduler too.
fn means_role(name: &str, role: Option<Role>) -> bool {
    matches!(
        (name, role),
        ("etcd", Some(Role::Etcd))
            | ("api", Some(Role::Api))
            | ("controllers", Some(Role::Controllers | Role::Scheduler))
            | ("scheduler", Some(Role::Scheduler))
    )
}

fn usual_role(file: &ManifestFile) -> Option<Role> {
    match stem(file) {
        "apiserver" => Some(Role::Api),
        "controller" => Some(Role::Controllers),
        stem => Role::of(stem),
    }
}

fn is_named_after(file: &ManifestFile, manifest: &Manifest) -> bool {
    has_manifest_extension(&file.path)
        && (stem(file) == manifest.name || usual_role(file).is_some_and(|role| Some(role) == manifest.role()))
}

fn stem(file: &ManifestFile) -> &str {
    file.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn is_same_pod(one: &Manifest, other: &Manifest) -> bool {
    (&one.namespace, &one.name) == (&other.namespace, &other.name)
}

fn wins_over(watched: &ManifestFile, parked: &ManifestFile) -> bool {
    watched.file_name() == parked.file_name()
        || watched.as_run().zip(parked.as_run()).is_some_and(|(one, other)| is_same_pod(&one, &other))
}

fn is_inside(path: &Path, folder: &Path) -> bool {
    let parent = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    parent.is_some() && parent == folder.canonicalize().ok()
}

fn invalid(file: &ManifestFile) -> Failure {
    let problem = file.manifest.as_ref().err().map(ToString::to_string).unwrap_or_default();
    let msg = format!(
        "The manifest {} is not valid: {problem}. Mend it, or move it out of the folder.",
        file.path.display()
    );
    Failure::new(Cause::ManifestInvalid, msg)
}

fn another_pod(file: &ManifestFile, new: &Manifest) -> Failure {
    let old = file.as_run().map(|old| format!("{}/{}", old.namespace, old.name)).unwrap_or_default();
    let msg = format!(
        "The new manifest is for the pod {}/{}, but {} holds {old}. Check name and the manifest; nothing was changed.",
        new.namespace,
        new.name,
        file.path.display()
    );
    Failure::new(Cause::ManifestInvalid, msg)
}

#[cfg(test)]
mod tests;
