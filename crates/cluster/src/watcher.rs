//! Lists a resource in pages and then watches it, through any fault, as kube-rs's `watcher` does.
//!
//! Objects are lent to a handler as they came, so one page is all that is ever in memory, and the
//! handler parses only the fields that it needs.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use task::{Cause, text};
use tokio::time::{Instant, sleep, timeout};

use crate::{ApiError, Backoff, Client, Resource, path};

/// Shorter than the idle timeout of common load balancers (50 or 60 s), which would cut the watch.
const WATCH_TIMEOUT: Duration = Duration::from_secs(30);
/// A watch that outlives what it asked for by this much has lost its server.
const WATCH_MARGIN: Duration = Duration::from_secs(5);
/// A watch that ends sooner is not renewed at once, lest a broken server be flooded.
const SHORTEST_HEALTHY_WATCH: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Event<K> {
    /// A list begins. What it has not held by `InitDone` is gone.
    Init,
    InitApply(K),
    InitDone,
    /// Added or modified.
    Apply(K),
    Delete(K),
    /// The server has accepted a request, so an earlier error holds no longer.
    Connected,
}

impl Event<&RawValue> {
    /// `None` for an object of an unexpected shape, which must cost the others nothing.
    pub fn parse<K: DeserializeOwned>(self) -> Option<Event<K>> {
        Some(match self {
            Self::Init => Event::Init,
            Self::InitApply(object) => Event::InitApply(parse(object)?),
            Self::InitDone => Event::InitDone,
            Self::Apply(object) => Event::Apply(parse(object)?),
            Self::Delete(object) => Event::Delete(parse(object)?),
            Self::Connected => Event::Connected,
        })
    }
}

/// `None` for an object of an unexpected shape.
pub fn parse<K: DeserializeOwned>(object: &RawValue) -> Option<K> {
    // The parser's own words could quote the object.
    let skipped = |_: &_| log::debug!("skipped an object that is no {}", std::any::type_name::<K>());
    serde_json::from_str(object.get()).inspect_err(skipped).ok()
}

/// A request that failed, and will be made again after a backoff.
#[derive(Debug)]
pub enum Error {
    /// With the status 404 if none of the resource's versions is served.
    ListFailed(ApiError),
    WatchFailed(ApiError),
}

#[derive(Clone, Debug)]
pub struct Config {
    /// Such as `spec.nodeName=worker-1`.
    pub field_selector: Option<String>,
    /// Such as `app=web`.
    pub label_selector: Option<String>,
    /// Aim at a megabyte or two of real objects.
    pub page_size: usize,
    /// A resource that is not served counts as empty, and is not watched.
    pub is_optional: bool,
    /// Return after the first whole list.
    pub list_only: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            field_selector: None,
            label_selector: None,
            page_size: 500,
            is_optional: false,
            list_only: false,
        }
    }
}

/// Returns only where `config` says so: the caller enforces the deadline.
pub async fn watcher(
    client: &Client,
    resource: &Resource,
    config: Config,
    mut handler: impl FnMut(Result<Event<&RawValue>, Error>),
) {
    let (page_size, backoff) = (config.page_size, Backoff::default());
    let mut watcher = Watcher { client, resource, config, handler: &mut handler, page_size, backoff };
    while let Some(version) = watcher.list().await.filter(|_| !watcher.config.list_only) {
        watcher.watch(version).await;
    }
}

/// One list as it is now, with no retry. Unlike a watcher's, it is whole or an error.
pub async fn list<K: DeserializeOwned>(
    client: &Client,
    resource: &Resource,
    config: Config,
    mut keep: impl FnMut(&K) -> bool,
) -> Result<Vec<K>, ApiError> {
    let (mut kept, mut is_whole) = (Vec::new(), true);
    let mut handler = |event: Result<Event<&RawValue>, Error>| {
        if let Ok(Event::InitApply(object)) = event {
            let object = parse(object);
            is_whole &= object.is_some();
            kept.extend(object.filter(&mut keep));
        }
    };
    let (page_size, backoff) = (config.page_size, Backoff::default());
    let mut watcher = Watcher { client, resource, config, handler: &mut handler, page_size, backoff };
    watcher.read_pages(&mut String::new()).await?;
    if !is_whole {
        let problem = format!("The list of {resource} holds an object of an unexpected shape");
        return Err(ApiError::new(Cause::Unhealthy, problem, "Please report this."));
    }
    Ok(kept)
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    /// Go writes an empty list as `null`.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: ListMeta,
}

/// What follows a watch.
#[derive(PartialEq)]
enum Next {
    Resume,
    /// Changes may have been missed.
    Relist,
}

/// Not generic, so that the executable holds one watcher however many resources are watched.
type Handler<'a> = &'a mut dyn FnMut(Result<Event<&RawValue>, Error>);

struct Watcher<'a> {
    client: &'a Client,
    resource: &'a Resource,
    config: Config,
    handler: Handler<'a>,
    page_size: usize,
    backoff: Backoff,
}

impl Watcher<'_> {
    /// The resource version to watch from; `None` if an optional resource is not served.
    async fn list(&mut self) -> Option<String> {
        let mut token = String::new();
        loop {
            let error = match self.read_pages(&mut token).await {
                Ok(version) => return Some(version),
                Err(error) => error,
            };
            if !matches!(error.status(), None | Some(429)) {
                token.clear();
            }
            match error.status() {
                Some(404) if self.resource.fall_back() => continue,
                Some(404) if self.config.is_optional => {
                    log::debug!("{}: not served, so there are none", self.resource);
                    self.emit(Event::Connected);
                    self.emit(Event::InitDone);
                    return None;
                }
                // Too large or too slow: a few huge objects must not keep us from the others.
                None if error.cause() == Cause::Unhealthy => self.page_size = self.page_size.div_ceil(4),
                _ => {}
            }
            self.back_off(error, Error::ListFailed).await;
        }
    }

    /// Goes on from `token`, or begins if that is empty. After an error it names the page that failed.
    async fn read_pages(&mut self, token: &mut String) -> Result<String, ApiError> {
        loop {
            let mut query = format!("limit={}", self.page_size);
            match token.as_str() {
                "" => self.emit(Event::Init),
                token => query += &format!("&continue={}", path::escape(token)),
            }
            let reply = self.client.get(&self.url(&query)).await?;
            let page: Page<'_> = serde_json::from_slice(&reply.body).map_err(|_| reply.foreign())?;
            self.page_size = (self.page_size * 2).min(self.config.page_size);
            self.emit(Event::Connected);
            page.items.into_iter().flatten().for_each(|item| self.emit(Event::InitApply(item)));
            *token = page.metadata.r#continue;
            if token.is_empty() {
                self.emit(Event::InitDone);
                return Ok(page.metadata.resource_version);
            }
        }
    }

    /// Returns when only a new list will do.
    async fn watch(&mut self, mut version: String) {
        loop {
            let began = Instant::now();
            let ended = timeout(WATCH_TIMEOUT + WATCH_MARGIN, self.watch_once(&mut version)).await;
            let was_healthy = began.elapsed() >= SHORTEST_HEALTHY_WATCH;
            if was_healthy {
                self.backoff = Backoff::default();
            }
            let next = match ended.unwrap_or(Ok(Next::Resume)) {
                Ok(next) => {
                    if !was_healthy {
                        sleep(self.backoff.next_pause()).await;
                    }
                    next
                }
                // After an outage the server may be another, or restored from a backup.
                Err(error) => {
                    let was_turned_away = matches!(error.status(), Some(401 | 403 | 429));
                    self.back_off(error, Error::WatchFailed).await;
                    if was_turned_away { Next::Resume } else { Next::Relist }
                }
            };
            if next == Next::Relist {
                return log::debug!("{}: the watch may have missed changes, so listing again", self.resource);
            }
            log::debug!("{}: watching on from version {}", self.resource, text::excerpt(&version, 40));
        }
    }

    async fn watch_once(&mut self, version: &mut String) -> Result<Next, ApiError> {
        let query = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            WATCH_TIMEOUT.as_secs(),
            path::escape(version)
        );
        let mut lines = self.client.get_lines(&self.url(&query)).await?;
        self.emit(Event::Connected);
        while let Some(line) = lines.next().await? {
            let Ok(WatchEvent { r#type, object }) = serde_json::from_slice(&line) else {
                return Ok(Next::Relist);
            };
            match r#type {
                "ADDED" | "MODIFIED" => self.emit(Event::Apply(object)),
                "DELETED" => self.emit(Event::Delete(object)),
                "BOOKMARK" => {}
                _ => return Ok(Next::Relist),
            }
            let Some(Versioned { metadata }) = parse(object) else { return Ok(Next::Relist) };
            *version = metadata.resource_version;
        }
        Ok(Next::Resume)
    }

    fn url(&self, query: &str) -> String {
        let selector = |name: &str, terms: &Option<String>| {
            terms.as_ref().map(|terms| format!("{name}={}&", path::escape(terms))).unwrap_or_default()
        };
        let fields = selector("fieldSelector", &self.config.field_selector);
        let labels = selector("labelSelector", &self.config.label_selector);
        format!("{}?{fields}{labels}{query}", self.resource.path())
    }

    fn emit(&mut self, event: Event<&RawValue>) {
        (self.handler)(Ok(event));
    }

    async fn back_off(&mut self, error: ApiError, kind: fn(ApiError) -> Error) {
        let pause = self.backoff.next_pause().max(error.retry_after().unwrap_or_default());
        log::debug!("{}: {}, so backing off for {} ms", self.resource, error.cause(), pause.as_millis());
        // That a list or a watch has expired is routine, and explains no failure.
        if error.status() != Some(410) {
            (self.handler)(Err(kind(error)));
        }
        sleep(pause).await;
    }
}
