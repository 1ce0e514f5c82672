//! The project's own parsers as functions of bytes. Each panics where a property does not hold.

use std::fs;
use std::path::{Path, PathBuf};

use node::manifest::{Edit, Manifest};
use node::settings::Settings;
use node::{logs, redaction};
use task::{Args, Module, secrets, text, yaml};
use tempfile::TempDir;

pub type Target = fn(&[u8]);

pub fn named(name: &str) -> Option<Target> {
    Some(match name {
        "manifest" => manifest,
        "text" => foreign_text,
        "options" => options,
        "credentials" => credentials,
        "snapshot" => snapshot,
        "playbook" => playbook,
        _ => return None,
    })
}

fn manifest(input: &[u8]) {
    let before = String::from_utf8_lossy(input);
    let _ = yaml::documents(&before);
    redaction::before_and_after("", &before, &[]);
    let Ok(manifest) = Manifest::parse(input) else { return };
    Settings::read(&manifest);
    let flags = vec![("v".into(), vec!["4".into()]), ("profiling".into(), Vec::new())];
    let edit = Edit { image: Some("other:1".into()), flags, ..Edit::default() };
    let Ok(edited) = edit.apply(input) else { return };
    assert_eq!(Manifest::parse(&edited.bytes).expect("an edit is valid").containers[0].image, "other:1");
    assert!(
        edit.apply(&edited.bytes).is_ok_and(|again| again.bytes == edited.bytes),
        "a second edit changes nothing"
    );
    redaction::before_and_after(&before, &String::from_utf8_lossy(&edited.bytes), &edited.values);
}

/// Logs, messages and whatever else a host or a server says.
fn foreign_text(input: &[u8]) {
    let words = String::from_utf8_lossy(input);
    assert!(!text::excerpt(&words, 200).contains(char::is_control), "an excerpt cannot steer a terminal");
    secrets::redact_log(&words);
    let lines = Vec::from_iter(words.lines().map(String::from));
    let _ =
        (logs::key_lines(&lines, 5), logs::last_words(&lines), logs::port_in_use(&lines), logs::runs(&lines));
    let _ = (
        cluster::Version::of_image(&words),
        node::image::repository(&words),
        node::flags::Flags::parse(&lines),
    );
}

/// As each kind of option, from a template's text or from JSON.
fn options(input: &[u8]) {
    let value = serde_json::from_slice(input).unwrap_or_else(|_| String::from_utf8_lossy(input).into());
    for name in ["name", "flags", "timeout", "src", "wait", "image"] {
        let mut parameters = serde_json::Map::from_iter([("name".into(), "api".into())]);
        parameters.insert(name.into(), serde_json::Value::clone(&value));
        let _ = Args::parse(static_pod_cycle::StaticPodCycle::SPEC, &parameters)
            .and_then(|args| static_pod_cycle::StaticPodCycle::options(&args));
    }
    let host = value.as_str().map(String::from);
    cluster::ConnectionOptions { host, ..Default::default() }.host_name();
}

fn credentials(input: &[u8]) {
    for bytes in [input.to_vec(), pki::pem::encode("CERTIFICATE REQUEST", input).into_bytes()] {
        let _ = pki::csr::Request::from_pem(&bytes).map(|request| request.signature());
    }
    let _ = (pki::Certificate::from_der(input), pki::Certificate::from_pem(input));
    pki::pem::replace(input, |_| Some(b"other"));
    let (_directory, path) = saved("kubeconfig", input);
    let _ = cluster::kubeconfig::inspect(&path);
}

fn snapshot(input: &[u8]) {
    let (_directory, path) = saved("snapshot.db", input);
    etcd::snapshot::authorities(&path);
}

fn playbook(input: &[u8]) {
    let (directory, path) = saved("roles/a/tasks/main.yml", input);
    fs::create_dir(directory.path().join("playbooks")).unwrap();
    let plan = || adopt::Plan::new(directory.path(), b"executable", &[]);
    let first = plan().expect("a task that cannot be rewritten is left");
    if !first.is_empty() {
        first.write().unwrap();
        assert_eq!(plan().unwrap().diff(), "", "a second run changes nothing");
        adopt::undo(directory.path(), &[]).expect("an untouched adoption can be undone");
        assert_eq!(fs::read(path).unwrap(), input);
    }
}

fn saved(name: impl AsRef<Path>, input: &[u8]) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, input)).unwrap();
    (directory, path)
}
