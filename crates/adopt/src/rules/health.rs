//! Loops over `curl …/healthz/ready` and `oc get --raw /apis/…`.

use super::rewrite::{RuleResult, admin_kubeconfig, wait_instead};
use crate::graph::TaskGraph;
use crate::retries;
use crate::tasks::Task;
use crate::words::{self, ClientCall};

pub fn rule<'a>(task: &Task<'a>, graph: &TaskGraph<'a>) -> RuleResult {
    let asks_health = task.mentions("/healthz") || task.mentions("/readyz");
    let asks_group = task.mentions("--raw") && task.mentions("/apis/");
    if !task.has("until") || !asks_health && !asks_group {
        return Ok(None);
    }
    if task.mentions(".svc") {
        return Err("it checks a service in the cluster, not a master's API".into());
    }
    let unknown = "it is not a plain `curl` or `oc get --raw` command";
    let words = task.command().and_then(words::split).ok_or(unknown)?;
    task.only_arguments(&["warn", "cmd"])?;
    retries::only_until_success(task)?;
    let options = match (ClientCall::parse(&words), words.split_first()) {
        (Some(call), _) => raw_request(task, call)?,
        (None, Some((program, flags))) if words::file_name(program) == "curl" => curl(task, graph, flags)?,
        _ => return Err(unknown.into()),
    };
    wait_instead(task, graph, &options, "waits until the API is usable")
}

/// What stands before the health endpoint in a URL or path.
fn server_of(url: &str) -> Option<&str> {
    ["/healthz/ready", "/healthz", "/readyz"].iter().find_map(|path| url.strip_suffix(path))
}

fn raw_request(task: &Task, mut call: ClientCall) -> Result<Vec<(&'static str, String)>, String> {
    let path = call.take(&["--raw"]).filter(|_| call.positional == ["get"]);
    let path = path.ok_or("it is not a plain `oc get --raw` command")?;
    let mut options = call.connection()?;
    match path.strip_prefix("/apis/") {
        Some(group) if group.matches('/').count() <= 1 => options.push(("apis", group.into())),
        _ if server_of(&path) == Some("") => {}
        _ => return Err(format!("{path} is neither an API group nor the server's health")),
    }
    options.push(("timeout", retries::timeout(task, retries::CLIENT_CALL)?));
    Ok(options)
}

fn curl<'a>(
    task: &Task<'a>,
    graph: &TaskGraph<'a>,
    flags: &[String],
) -> Result<Vec<(&'static str, String)>, String> {
    let (mut server, mut ca_cert, mut insecure, mut attempt) = (None, None, false, retries::CLIENT_CALL);
    let mut flags = flags.iter().map(String::as_str);
    while let Some(flag) = flags.next() {
        match flag {
            "--silent" | "--show-error" | "--fail" | "--tlsv1.2" => {}
            "--insecure" => insecure = true,
            _ if pattern!("^-[sSfk]+$").is_match(flag) => insecure |= flag.contains('k'),
            "--cacert" => ca_cert = flags.next(),
            "--max-time" | "-m" => attempt = flags.next().unwrap_or(attempt),
            _ if server.is_none() && server_of(flag).is_some() => server = server_of(flag),
            _ => return Err(format!("wait_for_api has nothing for curl's `{flag}`")),
        }
    }
    let is_api = |server: &&str| pattern!(r"api_url|api_port|:[68]443$").is_match(server);
    let server = server.filter(is_api).ok_or("its URL may not be that of a master's API")?;
    // A host that has the master's CA file has the kubeconfig beside it.
    let kubeconfig = match ca_cert.and_then(|path| path.rsplit_once("/master/")) {
        Some((base, _)) => format!("{base}/master/admin.kubeconfig"),
        None => admin_kubeconfig(task, graph)?,
    };
    let mut options = vec![("kubeconfig", kubeconfig), ("host", server.to_owned())];
    options.extend(ca_cert.map(|path| ("ca_cert", path.to_owned())));
    options.extend(insecure.then(|| ("validate_certs", "false".to_owned())));
    options.push(("timeout", retries::timeout(task, attempt)?));
    Ok(options)
}
