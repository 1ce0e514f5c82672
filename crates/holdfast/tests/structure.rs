//! Crates depend only on earlier ones, modules not on each other, and no files on each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// `modules` stands for each crate in that directory.
const ORDER: [&str; 11] =
    ["task", "pki", "cluster", "grpc", "etcd", "node", "diagnosis", "modules", "adopt", "holdfast", "fuzz"];

/// A crate's files by their module's path, such as `crate::rules`.
type Sources = BTreeMap<String, String>;

fn entries(directory: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path))
}

fn crates() -> BTreeMap<String, PathBuf> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let directories = entries(&workspace.join("crates")).chain(entries(&workspace.join("modules")));
    directories.filter(|(_, path)| path.join("Cargo.toml").exists()).collect()
}

fn read_sources(directory: &Path, module: &str, sources: &mut Sources) {
    for (name, path) in entries(directory).filter(|(name, _)| name != "tests") {
        let own = if ["lib", "main", "mod"].contains(&&*name) {
            module.into()
        } else {
            format!("{module}::{name}")
        };
        if path.is_dir() {
            read_sources(&path, &own, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(own, fs::read_to_string(path).unwrap());
        }
    }
}

/// What a file names, outside its comments and tests.
struct Names {
    /// Each name that a `use` brings in, with its path.
    imported: BTreeMap<String, String>,
    /// All paths but those that are only exported again.
    used: Vec<String>,
}

fn names(text: &str) -> Names {
    let pattern = |pattern| Regex::new(pattern).unwrap();
    let code = pattern(r"(?m)(^|\s)//.*|^#\[cfg\(test\)\]\n.*mod \w+ \{(?s:.*)").replace_all(text, "");
    let uses = pattern(r"(?m)^ *(pub\S* )?use ([^;]+);");
    let inline = pattern(r"\w+(::\w+)+");
    let used = inline.find_iter(&uses.replace_all(&code, "")).map(|path| path.as_str().into()).collect();
    let mut names = Names { imported: BTreeMap::new(), used };
    for statement in uses.captures_iter(&code) {
        let mut prefixes = vec![String::new()];
        for piece in statement[2].split_inclusive(['{', ',', '}']) {
            let item = piece.trim_end_matches(['{', ',', '}']).trim();
            let path = format!("{}{item}", prefixes.last().unwrap()).replace("::self", "");
            if piece.ends_with('{') {
                prefixes.push(path);
                continue;
            }
            if !item.is_empty() {
                let (name, path) = (path.rsplit([':', ' ']).next().unwrap(), path.split(' ').next().unwrap());
                names.imported.insert(name.into(), path.into());
                names.used.extend(statement.get(1).is_none().then(|| path.into()));
            }
            prefixes.truncate(prefixes.len() - usize::from(piece.ends_with('}')));
        }
    }
    names
}

/// The file that defines what `path` names in `module`; `None` for another crate's.
fn definer(files: &BTreeMap<&str, Names>, module: &str, path: &str) -> Option<String> {
    let (first, rest) = path.split_once("::").unwrap_or((path, ""));
    let child = format!("{module}::{first}");
    let import = files[module].imported.get(first).filter(|import| import.split("::").next() != Some(first));
    let next = match (first, import) {
        ("crate", _) => "crate",
        ("self", _) => module,
        ("super", _) => module.rsplit_once("::")?.0,
        _ if files.contains_key(child.as_str()) => &child,
        (_, Some(import)) => return definer(files, module, &format!("{import}::{rest}")),
        _ => return None,
    };
    definer(files, next, rest).or_else(|| Some(next.into()))
}

/// Each use of one file by another from which a chain of uses leads back.
fn circles(sources: &Sources) -> Vec<String> {
    let files: BTreeMap<_, _> = sources.iter().map(|(module, text)| (module.as_str(), names(text))).collect();
    let mut uses = BTreeSet::new();
    for (&user, names) in &files {
        let definers = names.used.iter().filter_map(|path| definer(&files, user, path));
        uses.extend(definers.filter(|definer| definer != user).map(|definer| (user.to_owned(), definer)));
    }
    let leads = |from: &String, to| {
        let mut reached = BTreeSet::from([from]);
        while let Some((_, new)) = uses.iter().find(|(a, b)| reached.contains(a) && !reached.contains(b)) {
            reached.insert(new);
        }
        reached.contains(to)
    };
    uses.iter()
        .filter(|(user, used)| leads(used, user))
        .map(|(user, used)| format!("{user} uses {used}"))
        .collect()
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let mut found = Vec::new();
    for (name, path) in crates() {
        let mut sources = Sources::new();
        read_sources(&path.join("src"), "crate", &mut sources);
        found.extend(circles(&sources).iter().map(|line| format!("{name}: {}", line.replace("crate::", ""))));
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_seen_however_it_is_spelled() {
    for (root, a, b, uses_in_circles) in [
        ("pub use a::A;", "use crate::b::B;", "use super::A;", 2),
        ("", "use crate::{\n    b::{self, B},\n    c,\n};", "fn f() { crate::a::g() }", 2),
        ("struct Root(a::A);", "use crate::b::B as C;", "use crate::Root;", 3),
        ("pub use a::A;\nstruct Root;", "use crate::{Root, b};", "// crate::a", 0),
        ("", "use crate::b;", "#[cfg(test)]\nmod tests {\n    use crate::a;\n}", 0),
    ] {
        let sources = [("crate", root), ("crate::a", a), ("crate::b", b)];
        let found = circles(&sources.map(|(module, text)| (module.into(), text.into())).into());
        assert_eq!(found.len(), uses_in_circles, "{sources:?}: {found:?}");
    }
}

#[test]
fn a_crate_depends_only_on_earlier_ones_and_no_module_on_another() {
    let crates = crates();
    let rank = |name: &str| {
        let layer = if crates[name].parent().unwrap().ends_with("modules") { "modules" } else { name };
        ORDER.iter().position(|each| *each == layer).unwrap_or_else(|| panic!("{name} has no place in ORDER"))
    };
    for (name, path) in &crates {
        let manifest = fs::read_to_string(path.join("Cargo.toml")).unwrap();
        let keys = manifest.lines().filter_map(|line| line.split(['.', ' ', '=']).next());
        for dependency in keys.filter(|key| crates.contains_key(*key)) {
            assert!(rank(dependency) < rank(name), "{name} depends on {dependency}");
        }
    }
}
