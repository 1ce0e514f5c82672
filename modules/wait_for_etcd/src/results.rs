//! A survey as results.

use etcd::{Seen, Survey};
use futures_util::future::join_all;
use node::etcd_access::Found;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Results {
    members: Vec<MemberResult>,
    cluster_id: Option<String>,
    pub leader: Option<String>,
}

#[derive(Serialize)]
struct MemberResult {
    name: String,
    id: String,
    url: String,
    is_local: bool,
    role: Option<&'static str>,
    version: Option<String>,
    revision: Option<i64>,
    lag: Option<u64>,
    size: Option<u64>,
    quota: Option<u64>,
    quota_share: Option<f64>,
    problem: Option<String>,
}

impl Results {
    pub async fn new(survey: &Survey, found: &Found) -> Self {
        let mut members =
            join_all(survey.members.iter().map(|seen| MemberResult::new(seen, survey, found))).await;
        members.sort_by(|one, other| one.name.cmp(&other.name));
        Self {
            leader: members
                .iter()
                .find(|member| member.role == Some("leader"))
                .map(|member| member.name.clone()),
            cluster_id: (survey.cluster_id != 0).then(|| format!("{:x}", survey.cluster_id)),
            members,
        }
    }
}

impl MemberResult {
    async fn new(seen: &Seen, survey: &Survey, found: &Found) -> Self {
        let status = seen.status.as_ref();
        let quota = match status {
            // 3.2 does not tell, and installers give all members the same.
            Some(_) => found
                .access
                .quota(&seen.url)
                .await
                .or(found.settings.as_ref().and_then(|own| own.etcd_quota().ok()?)),
            None => None,
        };
        let size = status.map(|status| status.db_size);
        Self {
            name: seen.name.clone(),
            id: format!("{:x}", seen.id),
            url: seen.url.clone(),
            is_local: seen.is_local,
            role: status.map(|status| match () {
                () if seen.is_learner => "learner",
                () if status.leader == seen.id => "leader",
                () => "follower",
            }),
            version: status.map(|status| status.version.clone()),
            revision: status.map(|status| status.revision),
            lag: survey.lag(seen),
            size,
            quota,
            quota_share: size
                .zip(quota)
                .map(|(size, quota)| (size as f64 / quota as f64 * 1000.0).round() / 1000.0),
            problem: survey.problem(seen).map(|(_, words)| words),
        }
    }
}
