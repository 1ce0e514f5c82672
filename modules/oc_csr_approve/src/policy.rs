//! May this CSR be approved? One ordered chain of checks, without I/O.

mod names;
#[cfg(test)]
mod tests;

use serde::Serialize;
use task::text::listing;

use crate::directory::Directory;
use crate::objects::{Csr, CsrSpec};
use crate::request::{Request, Signature, Unreadable};
use crate::wording::quoted;

pub use names::{ExtraSan, shared_addresses};

pub const NODE_USER_PREFIX: &str = "system:node:";
const NODE_GROUP: &str = "system:nodes";
const ADMIN_USER: &str = "system:admin";
const ADMIN_GROUPS: [&str; 2] = ["system:masters", "system:cluster-admins"];
const BOOTSTRAP_GROUP: &str = "system:bootstrappers";
const BOOTSTRAP_USERS: [&str; 2] = [
    "system:serviceaccount:openshift-infra:node-bootstrapper",
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
];

/// Which of a kubelet's two certificates a CSR asks for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Client,
    Serving,
}

impl Kind {
    pub fn of(spec: &CsrSpec) -> Option<Self> {
        let asks = |kind: Self| spec.usages.iter().any(|usage| usage == kind.usage());
        match (asks(Self::Client), asks(Self::Serving)) {
            (true, false) => Some(Self::Client),
            (false, true) => Some(Self::Serving),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Serving => "serving",
        }
    }

    pub fn signer(self) -> &'static str {
        match self {
            Self::Client => "kubernetes.io/kube-apiserver-client-kubelet",
            Self::Serving => "kubernetes.io/kubelet-serving",
        }
    }

    fn usage(self) -> &'static str {
        match self {
            Self::Client => "client auth",
            Self::Serving => "server auth",
        }
    }
}

/// The rule that a CSR broke.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Pending,
    Readable,
    Signature,
    NoCaRights,
    CommonName,
    Organization,
    Usages,
    Signer,
    Requestor,
    NoClientSans,
    SanForm,
    ReservedSan,
    OwnSans,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub rule: Rule,
    /// A clause about the CSR, safe to print.
    pub reason: String,
}

impl From<Unreadable> for Refusal {
    fn from(error: Unreadable) -> Self {
        Self { rule: Rule::Readable, reason: format!("its request cannot be read: {error}") }
    }
}

/// What the options allow beyond the built-in rules.
#[derive(Clone, Debug, Default)]
pub struct Allowances {
    pub requestors: Vec<String>,
    pub extra_sans: Vec<ExtraSan>,
}

/// Everything that a decision rests on.
pub struct Case<'a> {
    /// The named node that the CSR concerns.
    pub node: &'a str,
    pub csr: &'a Csr,
    pub request: &'a Request,
    pub allowances: &'a Allowances,
    pub directory: &'a Directory,
    /// The server has no `certificates.k8s.io/v1`.
    pub v1beta1_only: bool,
}

/// Gives the reason to refuse, if there is one.
type Check = fn(&Case<'_>) -> Option<String>;

/// Each check may rely on those before it. The one that a later change of a Node can satisfy
/// comes last, so that it never hides a fault that is final.
const CHAIN: [(Rule, Check); 12] = [
    (Rule::Pending, pending),
    (Rule::Signature, signature),
    (Rule::NoCaRights, no_ca_rights),
    (Rule::CommonName, common_name),
    (Rule::Organization, organization),
    (Rule::Usages, usages),
    (Rule::Signer, signer),
    (Rule::Requestor, requestor),
    (Rule::NoClientSans, names::none_for_client),
    (Rule::SanForm, names::well_formed),
    (Rule::ReservedSan, names::not_reserved),
    (Rule::OwnSans, names::own),
];

pub fn judge(case: &Case<'_>) -> Result<(), Refusal> {
    CHAIN
        .iter()
        .try_for_each(|&(rule, check)| check(case).map_or(Ok(()), |reason| Err(Refusal { rule, reason })))
}

pub fn is_node_user(user: &str, node: &str) -> bool {
    user.strip_prefix(NODE_USER_PREFIX) == Some(node)
}

impl Case<'_> {
    fn kind(&self) -> Option<Kind> {
        Kind::of(&self.csr.spec)
    }
}

fn pending(case: &Case<'_>) -> Option<String> {
    (!case.csr.status.is_pending()).then(|| "it is not pending".to_owned())
}

fn signature(case: &Case<'_>) -> Option<String> {
    match case.request.signature() {
        Signature::Valid => None,
        Signature::Invalid => {
            Some("its signature does not verify, or its RSA key has under 2048 bits".to_owned())
        }
        Signature::UnknownAlgorithm => {
            Some("its signature cannot be checked: only RSA, P-256, P-384 and Ed25519 can".to_owned())
        }
    }
}

fn no_ca_rights(case: &Case<'_>) -> Option<String> {
    let by_usage = (case.csr.spec.usages.iter()).any(|it| it == "cert sign" || it == "crl sign");
    (case.request.asks_for_ca_rights || by_usage).then(|| "it asks for CA rights".to_owned())
}

fn common_name(case: &Case<'_>) -> Option<String> {
    match case.request.common_names.as_slice() {
        [only] if is_node_user(only, case.node) => None,
        names => {
            Some(format!("its CN is {}, not exactly {NODE_USER_PREFIX}{}", all_quoted(names), case.node))
        }
    }
}

fn organization(case: &Case<'_>) -> Option<String> {
    let asked = &case.request.organizations;
    (asked != &[NODE_GROUP]).then(|| format!("its O is {}, not exactly {NODE_GROUP}", all_quoted(asked)))
}

fn usages(case: &Case<'_>) -> Option<String> {
    let asked = &case.csr.spec.usages;
    let proper = case.kind().is_some_and(|kind| {
        let allowed = ["digital signature", "key encipherment", kind.usage()];
        asked.iter().all(|usage| allowed.contains(&usage.as_str()))
            && asked.iter().any(|usage| usage == "digital signature")
    });
    (!proper).then(|| {
        format!(
            "its usages are {}, where a kubelet asks for digital signature, perhaps key \
             encipherment, and either client auth or server auth",
            all_quoted(asked)
        )
    })
}

fn signer(case: &Case<'_>) -> Option<String> {
    let wanted = case.kind()?.signer();
    match case.csr.spec.signer_name.as_deref() {
        // Signers came in 1.18, one release before v1.
        None if case.v1beta1_only => None,
        Some(signer) if signer == wanted => None,
        other => Some(format!(
            "its signer is {}, not {wanted}",
            other.map_or_else(|| "missing".to_owned(), quoted)
        )),
    }
}

fn requestor(case: &Case<'_>) -> Option<String> {
    let (user, groups) = (case.csr.spec.username.as_str(), &case.csr.spec.groups);
    let in_group = |wanted: &str| groups.iter().any(|group| group == wanted);
    if is_node_user(user, case.node) || user == ADMIN_USER || ADMIN_GROUPS.into_iter().any(in_group) {
        return None;
    }
    let others = match case.kind()? {
        Kind::Serving => "the node itself nor an admin",
        Kind::Client => {
            let is_allowed = |name: &String| name == user || in_group(name);
            if BOOTSTRAP_USERS.contains(&user)
                || in_group(BOOTSTRAP_GROUP)
                || case.allowances.requestors.iter().any(is_allowed)
            {
                return None;
            }
            "the node itself, an admin, a bootstrapper nor in `requestors`"
        }
    };
    Some(format!("it was asked for by {}, who is neither {others}", quoted(user)))
}

fn all_quoted(texts: &[String]) -> String {
    match texts {
        [] => "missing".to_owned(),
        _ => listing(texts.iter().map(|text| quoted(text))),
    }
}
