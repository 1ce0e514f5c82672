//! Setting and lifting a cordon, with the mark that tells whose it is.

use cluster::{ApiError, Client, Resource, retry};
use serde::{Deserialize, Serialize};
use serde_json::json;
use task::{Cause, Deadline, Failure, Run};

use crate::objects::Node;

/// Unless it is told this, the API names a field's manager after the user agent, which a proxy may replace.
const MANAGER: &str = "holdfast";
const VERSION: u32 = 1;

/// The value of the annotation `holdfast/cordon`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    version: u32,
    pub owner: Option<String>,
    /// Tells one run from another.
    run: String,
}

impl Mark {
    pub fn new(owner: Option<String>) -> Self {
        Self { version: VERSION, owner, run: format!("{:016x}", fastrand::u64(..)) }
    }

    /// That of the node's present cordon. `kubectl uncordon` leaves the annotation behind, so a later cordon is told by
    /// who manages the field.
    pub fn of(node: &Node) -> Option<Self> {
        let setters = || node.metadata.managed_fields.iter().filter(|fields| fields.holds_cordon());
        let is_foreign = setters().count() > 0 && setters().all(|fields| fields.manager != MANAGER);
        let mark: Self = serde_json::from_str(node.metadata.annotations.cordon.as_ref()?).ok()?;
        (node.spec.unschedulable && !is_foreign && mark.version == VERSION).then_some(mark)
    }
}

pub struct Cordon<'a> {
    pub client: &'a Client,
    pub name: &'a str,
    pub run: &'a Run,
}

impl Cordon<'_> {
    pub async fn read(&self, deadline: Deadline) -> Result<Node, Failure> {
        self.found(retry::until(deadline, self.run, async || self.client.find(&self.path()).await).await)
    }

    /// A cordon that is there stays whose it is.
    pub async fn set(&self, mark: &Mark, deadline: Deadline) -> Result<Node, Failure> {
        let node = self.change(deadline, Some(mark), |node| !node.spec.unschedulable).await?;
        if Mark::of(&node).as_ref() == Some(mark) {
            self.run.mark_changed();
            self.run.note(format!("cordoned {}", self.name));
        }
        Ok(node)
    }

    /// Also drops a mark that has outlived its cordon.
    pub async fn lift(&self, deadline: Deadline, may_lift: impl Fn(&Node) -> bool) -> Result<Node, Failure> {
        let is_due = |node: &Node| {
            if node.spec.unschedulable { may_lift(node) } else { node.metadata.annotations.cordon.is_some() }
        };
        self.change(deadline, None, is_due).await
    }

    /// The version in the patch makes the decision and the change one step; a conflict begins both again.
    async fn change(
        &self,
        deadline: Deadline,
        mark: Option<&Mark>,
        is_due: impl Fn(&Node) -> bool,
    ) -> Result<Node, Failure> {
        let attempt = async || match self.client.find::<Node>(&self.path()).await? {
            Some(node) if is_due(&node) => {
                let annotations = json!({"holdfast/cordon": mark.map(|mark| json!(mark).to_string())});
                let patch = json!({
                    "metadata": {"resourceVersion": node.metadata.resource_version, "annotations": annotations},
                    "spec": {"unschedulable": mark.map(|_| true)},
                });
                self.client
                    .patch_json(&format!("{}?fieldManager={MANAGER}", self.path()), &patch)
                    .await?
                    .json()
            }
            node => Ok(node),
        };
        self.found(retry::until(deadline, self.run, attempt).await)
    }

    fn found(&self, answer: Result<Option<Node>, ApiError>) -> Result<Node, Failure> {
        answer.map_err(|error| error.to_failure())?.ok_or_else(|| {
            let (name, server) = (self.name, self.client.server());
            let msg =
                format!("{server} has no node named {name}. Give the name that `kubectl get nodes` shows.");
            Failure::new(Cause::NodeNotFound, msg)
        })
    }

    fn path(&self) -> String {
        Resource::nodes().object_path(self.name)
    }
}
