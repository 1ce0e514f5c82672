//! Requests to one API server. Each is bounded in time and size, and none is retried here.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::Full;
use hyper::body::Incoming;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use task::{Cause, Deadline, Failure, text};
use tokio::sync::Mutex;

use crate::credentials::Credentials;
use crate::error::SEE_SERVER_LOG;
use crate::exec::Plugin;
use crate::pool::{Connection, Pool, Pooled};
use crate::reply;
use crate::target::Target;
use crate::tls::Identity;
use crate::{ApiError, ConnectionOptions, Endpoint, Lines, Reply, dial};

/// A working server answers in milliseconds; after this long, a new connection is the better bet.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// More than any one object, or the list of APIServices.
const BODY_LIMIT: usize = 8 << 20;
/// Keeps a polling caller from running a failing or refused exec plugin ten times a second.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);

/// Cheap to clone; clones share their connections.
/// A request that has begun must be polled or dropped, since the others wait while it dials.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    deadline: Deadline,
    reply_timeout: Duration,
    body_limit: usize,
}

struct Shared {
    target: Target,
    plugin: Option<Plugin>,
    has_credentials: bool,
    pool: Pool,
    /// Held while dialling or renewing, so that concurrent requests share the result.
    cache: Mutex<CredentialCache>,
    was_unauthorized: AtomicBool,
}

struct CredentialCache {
    credentials: Result<Credentials, ApiError>,
    /// None before an exec plugin's first run.
    read_at: Option<Instant>,
}

struct Exchange {
    pooled: Pooled,
    head: http::response::Parts,
    body: Incoming,
    /// Such as `GET https://master:8443/readyz`.
    request: String,
    limit: Deadline,
}

impl Client {
    /// Reads the kubeconfig, and fails on what waiting cannot fix. Nothing is dialled yet.
    /// No request outlasts `deadline`.
    pub fn new(options: &ConnectionOptions, deadline: Deadline) -> Result<Self, Failure> {
        let mut target = Target::new(options)?;
        // Like kubectl, never send credentials in the clear.
        target.user = target.user.filter(|_| target.endpoint.tls);
        let credentials = target.user.as_ref().map(Credentials::read).transpose()?.unwrap_or_default();
        let plugin = match target.user.as_ref().zip(target.cluster.as_ref()) {
            Some((user, cluster)) if credentials.is_empty() => Plugin::of(user, cluster)?,
            _ => None,
        };
        let has_credentials = plugin.is_some() || !credentials.is_empty();
        let cache = Mutex::new(CredentialCache {
            credentials: Ok(credentials),
            read_at: plugin.is_none().then(Instant::now),
        });
        let shared = Shared {
            target,
            plugin,
            has_credentials,
            pool: Pool::default(),
            cache,
            was_unauthorized: false.into(),
        };
        Ok(Self { shared: Arc::new(shared), deadline, reply_timeout: REPLY_TIMEOUT, body_limit: BODY_LIMIT })
    }

    pub fn server(&self) -> &Endpoint {
        &self.shared.target.endpoint
    }

    /// The proxy on the way there, if any.
    pub fn proxy(&self) -> Option<String> {
        self.shared.target.proxy.as_ref().map(ToString::to_string)
    }

    /// The file that names the cluster; none where `host` alone is used.
    pub fn kubeconfig(&self) -> Option<&Path> {
        self.shared.target.cluster.as_ref().map(|cluster| cluster.file())
    }

    /// Whether requests carry a certificate, a token or a password.
    pub fn has_credentials(&self) -> bool {
        self.shared.has_credentials
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline
    }

    /// A clone that waits this long for a reply, once it is connected.
    pub fn with_timeout(&self, reply_timeout: Duration) -> Self {
        Self { reply_timeout, ..self.clone() }
    }

    pub fn with_body_limit(&self, body_limit: usize) -> Self {
        Self { body_limit, ..self.clone() }
    }

    /// Dials anew. An old connection proves little: a server that is shutting down still serves it.
    pub async fn reconnect(&self) -> Result<(), ApiError> {
        self.shared.pool.clear();
        let (pooled, _) = self.connection().await?;
        self.shared.pool.give_back(pooled);
        Ok(())
    }

    /// Connects without credentials, and hangs up.
    pub async fn check_connection(&self) -> Result<(), ApiError> {
        dial::dial(&self.shared.target, None, self.deadline).await.map(drop)
    }

    /// The reply, whatever its status.
    pub async fn fetch(&self, path: &str) -> Result<Reply, ApiError> {
        self.send(Method::GET, path, Bytes::new()).await
    }

    /// The reply, if its status is a success.
    pub async fn get(&self, path: &str) -> Result<Reply, ApiError> {
        self.accepted(self.fetch(path).await?).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.get(path).await?.json()
    }

    pub async fn put_json(&self, path: &str, body: &impl Serialize) -> Result<Reply, ApiError> {
        self.accepted(self.send(Method::PUT, path, to_json(path, body)?).await?).await
    }

    pub async fn post_json(&self, path: &str, body: &impl Serialize) -> Result<Reply, ApiError> {
        self.accepted(self.send(Method::POST, path, to_json(path, body)?).await?).await
    }

    /// A JSON merge patch.
    pub async fn patch_json(&self, path: &str, body: &impl Serialize) -> Result<Reply, ApiError> {
        self.accepted(self.send(Method::PATCH, path, to_json(path, body)?).await?).await
    }

    pub async fn delete_json(&self, path: &str, body: &impl Serialize) -> Result<Reply, ApiError> {
        self.accepted(self.send(Method::DELETE, path, to_json(path, body)?).await?).await
    }

    /// `None` for an object that does not exist.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.get(path).await {
            Err(error) if error.status() == Some(404) => Ok(None),
            reply => reply?.json(),
        }
    }

    /// A reply to be read line by line.
    pub async fn get_lines(&self, path: &str) -> Result<Lines, ApiError> {
        let began = Instant::now();
        let exchange = self.begin(Method::GET, path, Bytes::new()).await;
        log_request(
            &Method::GET,
            path,
            began,
            exchange.as_ref().map(|exchange| exchange.head.status.as_u16()),
        );
        let exchange = exchange?;
        if exchange.head.status.is_success() {
            return Ok(Lines::new(exchange.request, exchange.body));
        }
        Err(self.refusal(&self.finish(exchange).await?).await)
    }

    /// What a reply that is no success means.
    pub async fn refusal(&self, reply: &Reply) -> ApiError {
        let error = reply.refusal();
        if error.cause() != Cause::Unauthorized {
            return error;
        }
        let cache = self.shared.cache.lock().await;
        let Some(Identity { certificate, .. }) =
            cache.credentials.as_ref().ok().and_then(|c| c.identity.as_ref())
        else {
            return error;
        };
        let file = self.kubeconfig().unwrap_or(Path::new("")).display();
        let now = Timestamp::now();
        // The server's clock is the one that judges.
        let (error, problem) = match (certificate.validity(now), reply.date) {
            (validity, _) if !validity.is_valid() => (error.judged_at(now), validity.to_string()),
            (_, Some(date)) if !certificate.validity(date).is_valid() => {
                (error, format!("is not valid by the server's clock, which says {date}"))
            }
            _ => return error.with_evidence([format!("the client certificate is {certificate}")]),
        };
        error.reworded(
            Cause::CertificateExpired,
            format!("The client certificate in {file} {problem}. It is {certificate}"),
            "Renew it, use another kubeconfig, or set the clocks right.",
        )
    }

    async fn accepted(&self, reply: Reply) -> Result<Reply, ApiError> {
        if reply.is_success() { Ok(reply) } else { Err(self.refusal(&reply).await) }
    }

    async fn send(&self, method: Method, path: &str, body: Bytes) -> Result<Reply, ApiError> {
        let began = Instant::now();
        let reply = async { self.finish(self.begin(method.clone(), path, body).await?).await }.await;
        log_request(&method, path, began, reply.as_ref().map(|reply| reply.status));
        reply
    }

    async fn begin(&self, method: Method, path: &str, body: Bytes) -> Result<Exchange, ApiError> {
        let server = self.server();
        let mut name = format!("{method} {server}{}", path.split('?').next().unwrap_or_default());
        if let Some(proxy) = &self.shared.target.proxy {
            name += &format!(" through the proxy {proxy}");
        }
        let media_type =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{server}{path}"))
            .header(header::USER_AGENT, concat!("holdfast/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, "application/json, */*");
        if !body.is_empty() {
            request = request.header(header::CONTENT_TYPE, media_type);
        }
        let mut request = request.body(Full::new(body)).map_err(|error| unsendable(path, &error))?;
        let (mut pooled, credentials) = self.connection().await?;
        let retire = || self.shared.pool.retire(pooled.generation);
        request.headers_mut().extend(credentials);

        let limit = self.deadline.within(self.reply_timeout);
        let sent = async {
            pooled.connection.send(request, server).await.map_err(|error| reply::broken(&name, &error))
        };
        let (head, body) = self.bounded(&name, limit, sent).await.inspect_err(|_| retire())?.into_parts();
        if head.status == 401 {
            self.shared.was_unauthorized.store(true, Ordering::Relaxed);
        }
        // Behind a load balancer, a new connection may reach a healthier master. But a proxied error
        // is the kubelet's, and the reason of a failing health check must come from the same server.
        if head.status.is_server_error() && path.starts_with("/api") && !path.contains("/proxy/") {
            retire();
        }
        Ok(Exchange { pooled, head, body, request: name, limit })
    }

    async fn finish(&self, exchange: Exchange) -> Result<Reply, ApiError> {
        let Exchange { pooled, head, body, request, limit } = exchange;
        let body = self.bounded(&request, limit, reply::read_body(&request, body, self.body_limit)).await;
        let body = body.inspect_err(|_| self.shared.pool.retire(pooled.generation))?;
        self.shared.pool.give_back(pooled);
        Ok(Reply::new(request, &head, body))
    }

    async fn bounded<T>(
        &self,
        request: &str,
        limit: Deadline,
        step: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        limit.bound(step).await.unwrap_or_else(|| {
            let time = if self.deadline.has_passed() {
                "before the deadline".into()
            } else {
                format!("within {}", text::duration(self.reply_timeout))
            };
            let problem = format!("{request} got no complete reply {time}");
            Err(ApiError::new(Cause::Unhealthy, problem, SEE_SERVER_LOG).after_timeout())
        })
    }

    async fn connection(&self) -> Result<(Pooled, http::HeaderMap), ApiError> {
        let Shared { target, pool, .. } = &*self.shared;
        let mut cache = self.shared.cache.lock().await;
        self.renew(&mut cache).await;
        let credentials = cache.credentials.as_ref().map_err(Clone::clone)?;
        let pooled = match pool.take() {
            Some(open) => open,
            None => {
                let dialled = dial::dial(target, credentials.identity.as_ref(), self.deadline).await?;
                let name = format!("the HTTP handshake with {}", target.endpoint);
                let handshake =
                    async { Connection::over(dialled).await.map_err(|error| reply::broken(&name, &error)) };
                pool.add(self.bounded(&name, self.deadline.within(self.reply_timeout), handshake).await?)
            }
        };
        Ok((pooled, credentials.headers.clone()))
    }

    /// Reads the files and runs the plugin again when the credentials were refused or have run out.
    async fn renew(&self, cache: &mut CredentialCache) {
        let Shared { target, plugin, pool, was_unauthorized, .. } = &*self.shared;
        let is_stale = was_unauthorized.load(Ordering::Relaxed)
            || cache
                .credentials
                .as_ref()
                .map_or(true, |now| now.expires.is_some_and(|end| end <= Timestamp::now()));
        let is_due = cache.read_at.is_none_or(|read_at| is_stale && read_at.elapsed() >= RENEWAL_INTERVAL);
        let Some(user) = target.user.as_ref().filter(|_| is_due) else { return };
        if cache.read_at.is_some() {
            log::debug!("reading the credentials again, as they were refused or have run out");
        }
        // A file that is being replaced may be unreadable for a moment; the old credentials then stay.
        if let Ok(mut fresh) = Credentials::read(user) {
            cache.credentials = match plugin {
                Some(plugin) => plugin.run(&mut fresh, self.deadline).await.map(|()| fresh),
                None => Ok(fresh),
            };
        }
        cache.read_at = Some(Instant::now());
        was_unauthorized.store(false, Ordering::Relaxed);
        pool.clear();
    }
}

fn log_request(method: &Method, path: &str, began: Instant, outcome: Result<u16, &ApiError>) {
    let took = began.elapsed().as_millis();
    match outcome {
        Ok(status) => log::debug!("{method} {path}: {status} ({took} ms)"),
        Err(error) => log::debug!("{method} {path}: {error} ({took} ms)"),
    }
}

fn to_json(path: &str, body: &impl Serialize) -> Result<Bytes, ApiError> {
    serde_json::to_vec(body).map(Bytes::from).map_err(|error| unsendable(path, &error))
}

fn unsendable(path: &str, error: &dyn std::error::Error) -> ApiError {
    let problem = format!("The request for {} cannot be made: {error}", text::excerpt(path, 200));
    ApiError::new(Cause::Internal, problem, "Please report this.")
}
