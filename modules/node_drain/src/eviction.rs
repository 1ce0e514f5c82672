//! The request that makes one pod leave.

use std::future::pending;
use std::rc::Rc;

use cluster::{ApiError, Client, Resource};
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::objects::Pod;
use crate::options::Options;

pub struct Evictor<'a> {
    client: &'a Client,
    grace_period: Option<u64>,
    /// `None` where pods are deleted.
    api_version: Option<String>,
}

type Answer = (Result<(), ApiError>, Rc<Pod>);

/// Evictions that go on by themselves.
pub struct Requests {
    pods: UnboundedSender<Rc<Pod>>,
    answers: UnboundedReceiver<Answer>,
}

impl Requests {
    pub fn send(&self, pod: Rc<Pod>) {
        let _ = self.pods.send(pod);
    }

    pub async fn next_answer(&mut self) -> Option<Answer> {
        self.answers.recv().await
    }
}

impl<'a> Evictor<'a> {
    /// The version of an Eviction is not that of the budgets: 1.21 has only those in `policy/v1`.
    pub async fn new(client: &'a Client, options: &Options) -> Result<Self, ApiError> {
        let mut api_version = None;
        if !options.disable_eviction {
            let served: Value = client.get_json("/api/v1").await?;
            let eviction =
                served["resources"].as_array().into_iter().flatten().find(|it| it["name"] == "pods/eviction");
            let version = eviction.and_then(|it| it["version"].as_str()).unwrap_or("v1beta1");
            api_version = Some(format!("policy/{version}"));
        }
        Ok(Self { client, grace_period: options.grace_period, api_version })
    }

    /// Polls the evictions whatever `work` awaits: one that paused while dialling would block every other request.
    pub async fn beside<F: Future>(&self, work: impl FnOnce(Requests) -> F) -> F::Output {
        let ((pods, mut due), (answered, answers)) = (unbounded_channel::<Rc<Pod>>(), unbounded_channel());
        let evictions = stream::poll_fn(|context| due.poll_recv(context))
            .for_each_concurrent(None, async |pod| drop(answered.send((self.evict(&pod).await, pod))));
        tokio::select! {
            output = work(Requests { pods, answers }) => output,
            never = evictions.then(|()| pending()) => never,
        }
    }

    /// The UID keeps a late request from hitting a StatefulSet's replacement, which has the same name on another node.
    async fn evict(&self, pod: &Pod) -> Result<(), ApiError> {
        let (namespace, name) = (&pod.metadata.namespace, &pod.metadata.name);
        let path = Resource::pods().in_namespace(namespace).object_path(name);
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "gracePeriodSeconds": self.grace_period,
            "preconditions": {"uid": pod.metadata.uid},
        });
        let reply = match &self.api_version {
            None => self.client.delete_json(&path, &options).await,
            Some(version) => {
                let metadata = json!({"namespace": namespace, "name": name});
                let eviction = json!({"apiVersion": version, "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
                self.client.post_json(&format!("{path}/eviction"), &eviction).await
            }
        };
        reply.map(drop)
    }
}

/// Whether the credentials are at fault, and not this pod: a webhook's refusal is a 403 too.
pub fn is_unauthorized(error: &ApiError) -> bool {
    let is_rbac =
        error.server_message().is_some_and(|words| words.contains("User \"") && words.contains(" cannot "));
    error.status() == Some(401) || error.status() == Some(403) && is_rbac
}
