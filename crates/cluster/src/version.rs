//! A release of Kubernetes.

use std::fmt;

use serde::{Serialize, Serializer};
use task::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
    /// No alpha, beta or release candidate.
    pub is_final: bool,
}

impl Version {
    /// Takes `v1.34.3` and `1.34.3`. A vendor's suffix is dropped.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let numbers = text.strip_prefix('v').unwrap_or(text).split(['-', '+', '_']).next()?;
        let numbers: Vec<_> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [major, minor, patch] = numbers.try_into().ok()?;
        let is_final = !["-alpha", "-beta", "-rc"].iter().any(|suffix| text.contains(suffix));
        Some(Self { major, minor, patch, is_final })
    }

    /// The value of an option that names the release to go to.
    pub fn target(text: &str) -> Result<Self, Failure> {
        Self::parse(text).filter(|version| version.is_final).ok_or_else(|| {
            let text = task::text::excerpt(text, 60);
            Failure::invalid_options(format!(
                "version must name a final release in full, such as v1.34.3, and is {text}"
            ))
        })
    }

    /// What an image's tag tells. Kubernetes' tags start with a `v`, and OpenShift's leave the patch out.
    pub fn of_image(image: &str) -> Option<Self> {
        let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(":v")?;
        Self::parse(tag).or_else(|| Self::parse(&format!("{tag}.0")))
    }

    /// By how many minor releases this is newer. `None` across major ones, such as OpenShift's 3 and its kubelet's 1.
    pub fn minors_ahead_of(self, other: Self) -> Option<i64> {
        (self.major == other.major).then(|| i64::from(self.minor) - i64::from(other.minor))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}.{}{}", self.major, self.minor, self.patch, if self.is_final { "" } else { "-pre" })
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tag_tells_an_images_version() {
        for (image, version) in [
            ("registry.k8s.io/kube-apiserver:v1.34.3", Some("v1.34.3")),
            ("mirror:5000/kube-apiserver:v1.34.3-eks-1@sha256:0a", Some("v1.34.3")),
            ("vendor/kube-apiserver:v1.30.1_vmware.1", Some("v1.30.1")),
            ("openshift/origin-control-plane:v3.11", Some("v3.11.0")),
            ("mirror:5000/kube-apiserver@sha256:0a", None),
            ("kube-apiserver:latest", None),
            ("build:1.2.3", None),
            ("build:v2", None),
        ] {
            assert_eq!(Version::of_image(image).map(|it| it.to_string()).as_deref(), version, "{image}");
        }
    }
}
