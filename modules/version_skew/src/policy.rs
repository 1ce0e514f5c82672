//! Kubernetes' version skew policy. No I/O.

use cluster::Version;
use cluster::versions::{NodeVersions, Versions};
use task::text;

/// By how many minor releases a kubelet may be behind an API server.
fn kubelet_allowance(kubelet: Version) -> i64 {
    if kubelet.minor < 25 { 2 } else { 3 }
}

/// Each pair of components that is further apart than is supported.
pub fn violations(versions: &Versions) -> Vec<String> {
    let servers = Vec::from_iter(versions.nodes.iter().filter_map(|(name, node)| Some((name, node.api?))));
    let mut found = Vec::new();
    for (name, node) in &versions.nodes {
        for (component, version) in node.known() {
            // A controller manager or a scheduler talks to its own master's server.
            let (allowed, is_local) = match component {
                "API server" => (i64::MIN..=1, false),
                "kubelet" => (0..=kubelet_allowance(version), false),
                _ => (0..=1, true),
            };
            let broken = servers.iter().filter(|(other, _)| !is_local || *other == name).find_map(
                |(other, server)| {
                    let behind =
                        server.minors_ahead_of(version).filter(|behind| !allowed.contains(behind))?;
                    let how = match behind {
                        ..0 => "newer than".to_owned(),
                        _ => format!(
                            "more than {} behind",
                            text::count(*allowed.end() as usize, "minor release")
                        ),
                    };
                    Some(format!(
                        "the {component} of {name} ({version}) is {how} the API server of {other} ({server})"
                    ))
                },
            );
            found.extend(broken);
        }
    }
    found
}

/// What forbids taking the control plane to `target` first, and then the kubelets.
pub fn against_upgrade(versions: &Versions, target: Version) -> Vec<String> {
    let configured = versions.configured.map(|version| ("kubeadm's configuration".to_owned(), version, 1));
    let components = versions.nodes.iter().flat_map(|(name, node)| {
        node.known().map(move |(component, version)| {
            let most = if component == "kubelet" { kubelet_allowance(version) } else { 1 };
            (format!("the {component} of {name}"), version, most)
        })
    });
    let judge = |(what, version, most): (String, Version, i64)| match target.minors_ahead_of(version) {
        Some(step) if (0..=most).contains(&step) => None,
        Some(..0) => Some(format!("{what} is at {version}, and there is no going back a minor release")),
        _ => Some(format!(
            "{what} is at {version}, more than {} behind",
            text::count(most as usize, "minor release")
        )),
    };
    configured.into_iter().chain(components).filter_map(judge).collect()
}

/// What the change of one master breaks, and was not broken before.
pub fn against_change(versions: &Versions, name: &str, after: NodeVersions) -> Vec<String> {
    let (before, mut changed) = (violations(versions), versions.clone());
    let old = changed.nodes.insert(name.to_owned(), after).and_then(|node| node.api);
    let leap =
        old.zip(after.api).filter(|(old, new)| new.minors_ahead_of(*old).is_some_and(|step| step.abs() > 1));
    let leap = leap.map(|(old, new)| format!("the API server skips a minor release, from {old} to {new}"));
    // By its subject, so that a step towards a supported state is not refused for the skew that it leaves.
    let subject = |violation: &str| violation.split(" (").next().map(str::to_owned);
    let is_new = |violation: &String| before.iter().all(|old| subject(old) != subject(violation));
    leap.into_iter().chain(violations(&changed).into_iter().filter(is_new)).collect()
}

/// What on this node is not at `target`.
pub fn short_of(name: &str, node: &NodeVersions, target: Version) -> Vec<String> {
    let others = node.known().filter(|(_, version)| *version != target);
    let unknown = node.kubelet.is_none().then(|| format!("the kubelet of {name} reports no version"));
    others
        .map(|(component, version)| format!("the {component} of {name} is at {version}"))
        .chain(unknown)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Minor releases: the API server's, the controllers' and the kubelet's. 0 is none.
    fn node(minors: [u32; 3]) -> NodeVersions {
        let [api, controllers, kubelet] =
            minors.map(|minor| Version::parse(&format!("1.{minor}.1")).filter(|_| minor > 0));
        NodeVersions { is_master: api.is_some(), api, controllers, scheduler: controllers, kubelet }
    }

    fn cluster(nodes: &[[u32; 3]]) -> Versions {
        let nodes = nodes.iter().zip('a'..).map(|(minors, name)| (name.to_string(), node(*minors)));
        Versions { configured: None, nodes: nodes.collect() }
    }

    #[test]
    fn each_state_of_a_rolling_upgrade_is_supported_and_no_wider_one() {
        for (nodes, count) in [
            (&[[34, 33, 33], [33, 33, 33], [0, 0, 31]][..], 0),
            (&[[34, 34, 33], [33, 33, 33]], 0),
            (&[[34, 34, 34], [33, 33, 33]], 1),
            (&[[33, 34, 33]], 2),
            (&[[34, 34, 32], [32, 32, 32]], 1),
            (&[[34, 34, 34], [0, 0, 30]], 1),
            (&[[27, 27, 27], [0, 0, 24]], 1),
        ] {
            assert_eq!(violations(&cluster(nodes)).len(), count, "{nodes:?}");
        }
    }

    #[test]
    fn an_upgrade_goes_one_minor_release_up_and_leaves_no_kubelet_behind() {
        let allows =
            |nodes, target| against_upgrade(&cluster(nodes), Version::parse(target).unwrap()).is_empty();
        assert!(allows(&[[33, 33, 33], [0, 0, 31]], "1.34.3") && allows(&[[33, 33, 33]], "1.33.0"));
        assert!(!allows(&[[33, 33, 33], [0, 0, 30]], "1.34.3"));
        assert!(["1.35.0", "1.32.9", "2.33.1"].iter().all(|target| !allows(&[[33, 33, 33]], target)));
    }

    #[test]
    fn a_change_of_images_answers_only_for_what_it_breaks() {
        let allows = |before, after| against_change(&cluster(&[before]), "a", node(after)).is_empty();
        assert!(allows([33, 33, 33], [34, 34, 33]) && allows([34, 34, 33], [33, 33, 33]));
        assert!(allows([32, 34, 32], [33, 34, 32]));
        assert!(!allows([33, 33, 33], [33, 34, 33]) && !allows([33, 33, 33], [35, 35, 33]));
        assert!(!allows([34, 34, 34], [33, 33, 34]));
    }
}
