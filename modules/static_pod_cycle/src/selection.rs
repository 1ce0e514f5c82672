//! Which manifests the names mean, and whether they can be worked on.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use node::Component;
use node::kubelet::Kubelet;
use node::manifest::{
    self, Directory, Edit, EditError, Edited, Manifest, ManifestFile, Unreadable, has_manifest_extension,
};
use task::{Cause, Failure, Run, text};

use crate::options::{ALL, Source};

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
    /// The values that the task itself put into it, through `image`, `flags` or `host_paths`.
    pub set_by_task: Vec<String>,
}

/// A valid manifest with its bytes.
#[derive(Clone, Debug)]
pub struct Document {
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
}

/// What the directories hold.
pub struct Inventory {
    /// The watched files, then the parked ones that no watched file wins over.
    pub files: Vec<ManifestFile>,
    /// The places in `files` of each namespace and name.
    by_pod: HashMap<(String, String), Vec<usize>>,
    /// The names of the parked files that a watched file of this name wins over.
    superseded: HashMap<String, Vec<String>>,
    directory: Directory,
}

impl Target {
    pub fn name(&self) -> &str {
        &self.wanted.manifest.name
    }

    /// The manifest that a pod which runs now was most likely started from.
    pub fn running_manifest(&self) -> Manifest {
        let current = self.current.as_ref().and_then(ManifestFile::as_run);
        current.unwrap_or_else(|| self.wanted.manifest.clone())
    }

    pub fn is_replaced(&self) -> bool {
        self.current.as_ref().is_none_or(|current| current.bytes != self.wanted.bytes)
    }
}

impl Document {
    /// Reads and validates the manifest that the user brings, if that is a whole one.
    pub fn read(source: &Source, directory: Option<&Directory>) -> Result<Option<Self>, Failure> {
        let (origin, bytes, manifest) = match source {
            Source::Edit(_) => return Ok(None),
            Source::Content(text) => {
                ("in content".to_owned(), text.clone().into_bytes(), Manifest::parse(text.as_bytes()))
            }
            Source::File(path) => {
                if directory.is_some_and(|directory| is_watched(path, directory)) {
                    return Err(Failure::invalid_options(format!(
                        "src {} is in the watched directory, where the kubelet reads it already. Move it elsewhere.",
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
        Ok(Some(Self { bytes, manifest }))
    }
}

impl Inventory {
    pub fn read(directory: &Directory) -> Result<Self, Failure> {
        let manifests = directory.read();
        if let Some(Unreadable { path, reason, is_permission_denied }) = manifests.unlisted.first() {
            let remedy =
                if *is_permission_denied { "Run as root, or check" } else { "Check what it holds, and" };
            let msg = format!(
                "The manifest directory {} cannot be read: {reason}. {remedy} manifest_dir.",
                path.display()
            );
            return Err(Failure::new(Cause::PodNotFound, msg));
        }
        Ok(Self::new(directory, manifests.watched, manifests.parked))
    }

    fn new(directory: &Directory, files: Vec<ManifestFile>, parked: Vec<ManifestFile>) -> Self {
        let mut inventory = Self {
            files: Vec::new(),
            by_pod: HashMap::new(),
            superseded: HashMap::new(),
            directory: directory.clone(),
        };
        let by_name: HashMap<_, _> = files.iter().map(ManifestFile::file_name).zip(0..).collect();
        files.into_iter().for_each(|file| inventory.add(file));
        for file in parked {
            let same_pod = file.pod().into_iter().flat_map(|pod| inventory.files_of(&pod));
            let same_name = by_name.get(&file.file_name()).map(|index: &usize| &inventory.files[*index]);
            let winners = same_pod.chain(same_name).filter(|other| !inventory.is_parked(other));
            let winners: BTreeSet<_> = winners.map(ManifestFile::file_name).collect();
            for winner in &winners {
                inventory.superseded.entry(winner.clone()).or_default().push(file.file_name());
            }
            if winners.is_empty() {
                inventory.add(file);
            }
        }
        inventory
    }

    fn add(&mut self, file: ManifestFile) {
        if let Some(pod) = file.pod() {
            self.by_pod.entry(identity(&pod)).or_default().push(self.files.len());
        }
        self.files.push(file);
    }

    fn files_of<'a>(&'a self, pod: &Manifest) -> impl Iterator<Item = &'a ManifestFile> + use<'a> {
        self.by_pod.get(&identity(pod)).into_iter().flatten().map(|index| &self.files[*index])
    }

    pub fn is_parked(&self, file: &ManifestFile) -> bool {
        file.path.starts_with(&self.directory.parked)
    }

    pub fn pod_names(&self) -> Vec<String> {
        self.files.iter().filter_map(ManifestFile::pod).map(|manifest| manifest.name.clone()).collect()
    }

    /// The files that the names mean, each once. Every name but `all` must mean one.
    pub fn named(&self, names: &[String], node_name: &str) -> Result<Vec<&ManifestFile>, Failure> {
        let wanted: BTreeSet<_> = names.iter().map(String::as_str).collect();
        let (mut files, mut matched) = (Vec::new(), BTreeSet::from([ALL]));
        for file in &self.files {
            let own = names_of(file, node_name);
            let meant: Vec<&str> = own.iter().filter_map(|name| wanted.get(name.as_str()).copied()).collect();
            files.extend((!meant.is_empty()).then_some(file));
            matched.extend(meant);
        }
        match names.iter().find(|name| !matched.contains(name.as_str())) {
            Some(name) => Err(self.not_found(name)),
            None => Ok(files),
        }
    }

    /// A slip in `except` must not stop the pod that it was to spare, so each of those must mean a file too.
    pub fn named_except(
        &self,
        names: &[String],
        except: &[String],
        node_name: &str,
    ) -> Result<Vec<&ManifestFile>, Failure> {
        let (mut files, spared) = (self.named(names, node_name)?, self.named(except, node_name)?);
        files.retain(|file| spared.iter().all(|other| other.path != file.path));
        Ok(files)
    }

    /// The pods of these files as they are, in the order in which they are to start.
    pub fn targets(&self, files: &[&ManifestFile]) -> Result<Vec<Target>, Failure> {
        let target = |file: &&ManifestFile| {
            let manifest = file.as_run().ok_or_else(|| invalid(file))?;
            self.target(file.file_name(), Some(file), Document { bytes: file.bytes.clone(), manifest })
        };
        let mut targets = files.iter().map(target).collect::<Result<Vec<_>, _>>()?;
        targets.sort_by_key(|target| {
            (target.wanted.manifest.component().is_none(), target.wanted.manifest.component())
        });
        Ok(targets)
    }

    /// The pod that `new` is for. Only a file name can bring a pod that is not there yet.
    pub fn replacement(&self, name: &str, node_name: &str, new: Document) -> Result<Target, Failure> {
        let means = |names: Vec<String>| names.iter().any(|own| own == name);
        let is_its_invalid_file = |file: &ManifestFile| {
            file.pod().is_none()
                && means(names_of_pod(&new.manifest, node_name))
                && is_named_after(file, &new.manifest)
        };
        let named: Vec<_> = self
            .files
            .iter()
            .filter(|file| means(names_of(file, node_name)) || is_its_invalid_file(file))
            .collect();
        let is_its_own = |file: &&&ManifestFile| file.pod().is_some_and(|old| old.is_same_pod(&new.manifest));
        let file = named.iter().find(is_its_own).or_else(|| named.iter().find(|file| file.pod().is_none()));
        match (file, named.first()) {
            (Some(file), _) if file.bytes.is_empty() && file.path.metadata().is_ok_and(|it| it.len() > 0) => {
                // It could not be read, so it cannot be backed up.
                Err(invalid(file))
            }
            (Some(file), _) => self.target(file.file_name(), Some(file), new),
            (None, Some(other)) => Err(another_pod(other, &new.manifest)),
            (None, None) if has_manifest_extension(Path::new(name)) && self.directory.reads(name) => {
                self.target(name.into(), None, new)
            }
            (None, None) => Err(self.not_found(name)),
        }
    }

    /// The pod that the name means, with the edit made.
    pub fn edited(
        &self,
        name: &str,
        node_name: &str,
        edit: &Edit,
        kubelet: &Kubelet,
        run: &Run,
    ) -> Result<Target, Failure> {
        let mut target = self.only_target(name, node_name)?;
        let Edited { bytes, manifest, values } = edit.apply(&target.wanted.bytes).map_err(|error| {
            let is_about_path = matches!(error, EditError::HostPath { .. });
            let cause = if is_about_path { Cause::VolumeUnavailable } else { Cause::ManifestInvalid };
            Failure::new(
                cause,
                format!("{} cannot be edited: {error}. Nothing was changed.", target.file_name),
            )
        })?;
        let is_installers = target.wanted.manifest.component().is_some();
        (target.wanted, target.set_by_task) = (Document { bytes, manifest }, values);
        if let Some(advice) = kubelet.layout.and_then(|layout| layout.how_to_keep_edits)
            && is_installers
            && target.is_replaced()
        {
            run.warn(format!("{}: {advice}.", target.file_name));
        }
        Ok(target)
    }

    fn only_target(&self, name: &str, node_name: &str) -> Result<Target, Failure> {
        let mut targets = self.targets(&self.named(&[name.to_owned()], node_name)?)?;
        // To `controllers`, kubeadm's scheduler is one too, and it has an image and flags of its own.
        if let Some(component) = Component::ALL.into_iter().find(|component| component.name() == name)
            && targets.len() > 1
        {
            targets.retain(|target| target.wanted.manifest.component() == Some(component));
        }
        let [target] = <[Target; 1]>::try_from(targets).map_err(|several| {
            let pods = text::listing(several.iter().map(Target::name));
            Failure::invalid_options(format!("An edit is for one pod, and {name} means {pods}. Name one."))
        })?;
        Ok(target)
    }

    fn target(
        &self,
        file_name: String,
        current: Option<&ManifestFile>,
        wanted: Document,
    ) -> Result<Target, Failure> {
        if let Some(duplicate) = self.files_of(&wanted.manifest).find(|file| file.file_name() != file_name) {
            let msg = format!(
                "Both {} and {} define the pod {}, and the kubelet may run either. Move the one that is a backup \
                 out of the directory.",
                current.map_or(self.directory.watched.join(&file_name), |file| file.path.clone()).display(),
                duplicate.path.display(),
                wanted.manifest.name,
            );
            return Err(Failure::new(Cause::ManifestShadowed, msg));
        }
        Ok(Target {
            superseded: self.superseded.get(&file_name).cloned().unwrap_or_default(),
            file_name,
            is_parked: current.is_some_and(|file| self.is_parked(file)),
            current: current.cloned(),
            wanted,
            set_by_task: Vec::new(),
        })
    }

    fn not_found(&self, name: &str) -> Failure {
        let describe = |file: &ManifestFile| {
            let pod = file.as_run().map_or("an invalid manifest".into(), |manifest| manifest.name);
            format!("{pod} ({}{})", file.file_name(), if self.is_parked(file) { ", parked" } else { "" })
        };
        let present = match self.files.is_empty() {
            true if self.directory.is_pattern() => {
                "which is a pattern, and the kubelet expands none. Make staticPodPath a directory".to_owned()
            }
            true => "which holds none. Check the host and manifest_dir".to_owned(),
            false => format!("which holds {}", text::listing(self.files.iter().map(describe))),
        };
        let path = self.directory.path();
        let directory = path.display();
        Failure::new(
            Cause::PodNotFound,
            format!("No static pod matches {} in {directory}, {present}.", text::excerpt(name, 100)),
        )
    }
}

/// Every name that means this file.
fn names_of(file: &ManifestFile, node_name: &str) -> Vec<String> {
    let mut names = match file.pod() {
        Some(manifest) => names_of_pod(&manifest, node_name),
        // To `all`, a README is not a broken manifest.
        None if !has_manifest_extension(&file.path) => return vec![file.file_name()],
        None => names_of_component(file.component()).chain([stem(file).to_owned()]).collect(),
    };
    names.extend([ALL.into(), file.file_name()]);
    names
}

fn names_of_pod(manifest: &Manifest, node_name: &str) -> Vec<String> {
    let own = [manifest.name.clone(), manifest.pod_name(node_name)];
    let label = manifest.component_label().map(String::from);
    own.into_iter().chain(label).chain(names_of_component(manifest.component())).collect()
}

/// OpenShift 3's `controllers` holds the scheduler too.
fn names_of_component(component: Option<Component>) -> impl Iterator<Item = String> {
    let also = (component == Some(Component::Scheduler)).then_some(Component::Controllers);
    component.into_iter().chain(also).map(|component| component.name().to_owned())
}

fn is_named_after(file: &ManifestFile, manifest: &Manifest) -> bool {
    has_manifest_extension(&file.path)
        && (stem(file) == manifest.name
            || file.component().is_some_and(|component| Some(component) == manifest.component()))
}

fn stem(file: &ManifestFile) -> &str {
    file.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn identity(pod: &Manifest) -> (String, String) {
    (pod.namespace.clone(), pod.name.clone())
}

fn is_watched(path: &Path, directory: &Directory) -> bool {
    let parent = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    parent.is_some()
        && parent == directory.watched.canonicalize().ok()
        && directory.reads(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn invalid(file: &ManifestFile) -> Failure {
    let problem = file.manifest.as_ref().err().map(ToString::to_string).unwrap_or_default();
    let msg = format!(
        "The manifest {} is not valid: {problem}. Fix it, or move it out of the directory.",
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
