//! Follows one collection of objects: a list in pages, then watches, through any fault.

use std::time::Duration;

use cluster::{ApiError, path};
use serde::Deserialize;
use serde_json::value::RawValue;
use task::Cause;
use tokio::time::{Instant, sleep, timeout};

use crate::api::Api;
use crate::ledger::Change;
use crate::objects::or_default;
use crate::pace::Backoff;

/// Shorter than the idle timeout of common load balancers (50 or 60 s), which would cut the watch.
const WATCH_LIFE: Duration = Duration::from_secs(30);
/// A watch that outlives what it asked for by this much has lost its server.
const WATCH_MARGIN: Duration = Duration::from_secs(5);
/// A watch that ends sooner is not renewed at once, lest a broken server be flooded.
const SHORTEST_SOUND_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Collection<'a> {
    Csrs,
    Nodes,
    /// Those of all nodes, or of the only one that matters.
    Leases(Option<&'a str>),
}

impl Collection<'_> {
    /// Ends where more of the query may follow.
    fn url(self, api: &Api) -> String {
        const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
        match self {
            Self::Csrs => format!("{}?", api.csrs_path()),
            Self::Nodes => "/api/v1/nodes?".to_owned(),
            Self::Leases(None) => format!("{LEASES}?"),
            Self::Leases(Some(node)) => {
                format!("{LEASES}?fieldSelector=metadata.name%3D{}&", path::escape(node))
            }
        }
    }

    fn resource(self) -> &'static str {
        match self {
            Self::Csrs => "certificatesigningrequests",
            Self::Nodes => "nodes",
            Self::Leases(_) => "leases in the namespace kube-node-lease",
        }
    }

    /// A page is all that is in memory at once: a megabyte or two of real objects.
    fn page_size(self) -> usize {
        match self {
            Self::Csrs | Self::Leases(_) => 500,
            Self::Nodes => 200,
        }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow, default, deserialize_with = "or_default")]
    items: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Position,
}

pub struct Feed<'a, F> {
    api: &'a Api,
    collection: Collection<'a>,
    tell: F,
    page_size: usize,
    backoff: Backoff,
}

impl<'a, F: Fn(Change<'_>)> Feed<'a, F> {
    pub fn new(api: &'a Api, collection: Collection<'a>, tell: F) -> Self {
        Self { api, collection, tell, page_size: collection.page_size(), backoff: Backoff::default() }
    }

    /// Returns only if there is nothing to watch.
    pub async fn follow(mut self, watch: bool) {
        while let Some(version) = self.list().await.filter(|_| watch) {
            self.watch(version).await;
        }
    }

    /// The version to watch from; `None` on a server without this collection.
    async fn list(&mut self) -> Option<String> {
        let mut token = String::new();
        loop {
            let mut error = match self.read_pages(&mut token).await {
                Ok(version) => return Some(version),
                Err(error) => error,
            };
            if !matches!(error.status(), None | Some(429)) {
                token.clear();
            }
            match (error.status(), self.collection) {
                (Some(404), Collection::Leases(_)) => {
                    (self.tell)(Change::Reached);
                    (self.tell)(Change::Listed);
                    return None;
                }
                (Some(404), Collection::Csrs) => {
                    if !self.api.v1beta1_only.replace(!self.api.v1beta1_only.get()) {
                        continue;
                    }
                    let problem = format!(
                        "{} serves neither v1 nor v1beta1 of certificates.k8s.io",
                        self.api.client.server()
                    );
                    let remedy = "Check that the host and port are the API's, and its --runtime-config.";
                    error = error.reworded(Cause::ApiMissing, problem, remedy);
                }
                // Too large or too slow: a few huge objects must not keep us from the others.
                (None, _) if error.cause() == Cause::Unhealthy => self.page_size = self.page_size.div_ceil(4),
                _ => {}
            }
            self.pause_after(error, "list").await;
        }
    }

    /// Goes on from `token`, or begins if that is empty. After an error it names the page that failed.
    async fn read_pages(&mut self, token: &mut String) -> Result<String, ApiError> {
        loop {
            let mut url = format!("{}limit={}", self.collection.url(self.api), self.page_size);
            match token.as_str() {
                "" => (self.tell)(Change::Listing),
                token => url += &format!("&continue={}", path::escape(token)),
            }
            let reply = self.api.client.get(&url).await?;
            let page: Page<'_> = serde_json::from_slice(&reply.body).map_err(|_| reply.foreign())?;
            self.page_size = (self.page_size * 2).min(self.collection.page_size());
            (self.tell)(Change::Reached);
            page.items.into_iter().for_each(|item| (self.tell)(Change::Seen(item)));
            *token = page.metadata.r#continue;
            if token.is_empty() {
                (self.tell)(Change::Listed);
                return Ok(page.metadata.resource_version);
            }
        }
    }

    /// Returns when changes may have been missed, so that only a new list will do.
    async fn watch(&mut self, mut version: String) {
        loop {
            let began = Instant::now();
            let ended = timeout(WATCH_LIFE + WATCH_MARGIN, self.watch_once(&mut version)).await;
            let was_sound = began.elapsed() >= SHORTEST_SOUND_WATCH;
            if was_sound {
                self.backoff = Backoff::default();
            }
            let can_resume = match ended.unwrap_or(Ok(true)) {
                Ok(can_resume) => {
                    if !was_sound {
                        sleep(self.backoff.next_pause()).await;
                    }
                    can_resume
                }
                // After an outage the server may be another, or restored from a backup.
                Err(error) => {
                    let was_turned_away = matches!(error.status(), Some(401 | 403 | 429));
                    self.pause_after(error, "watch").await;
                    was_turned_away
                }
            };
            if !can_resume {
                return;
            }
        }
    }

    /// Whether a next watch can go on from `version`.
    async fn watch_once(&self, version: &mut String) -> Result<bool, ApiError> {
        let url = format!(
            "{}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            self.collection.url(self.api),
            WATCH_LIFE.as_secs(),
            path::escape(version)
        );
        let mut lines = self.api.client.watch(&url).await?;
        (self.tell)(Change::Reached);
        while let Some(line) = lines.next().await? {
            let Ok(Event { r#type, object }) = serde_json::from_slice(&line) else { return Ok(false) };
            match r#type {
                "ADDED" | "MODIFIED" => (self.tell)(Change::Seen(object)),
                "DELETED" => (self.tell)(Change::Deleted(object)),
                "BOOKMARK" => {}
                _ => return Ok(false),
            }
            let Ok(Versioned { metadata }) = serde_json::from_str(object.get()) else { return Ok(false) };
            *version = metadata.resource_version;
        }
        Ok(true)
    }

    async fn pause_after(&mut self, error: ApiError, verb: &str) {
        // That a list or watch has expired is routine, and explains no failure.
        let has_expired = error.status() == Some(410);
        let setback = self.api.setback(error, &format!("{verb} {}", self.collection.resource()));
        let pause = self.backoff.next_pause().max(setback.retry_after);
        if !has_expired {
            (self.tell)(Change::Failed(setback));
        }
        sleep(pause).await;
    }
}
