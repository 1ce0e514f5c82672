//! The stable codes by which a failure names its cause. Playbooks branch on them, so a code is
//! never renamed or reused. `docs/causes.md` explains each, and a test holds the two together.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! causes {
    ($($variant:ident = $code:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Cause { $($variant,)* }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn code(self) -> &'static str {
                match self { $(Self::$variant => $code,)* }
            }
        }
    };
}

causes! {
    // Any module
    InvalidOptions = "invalid_options",
    Interrupted = "interrupted",
    Stalled = "stalled",
    Internal = "internal",

    // Reaching the API
    Kubeconfig = "kubeconfig",
    Credentials = "credentials",
    Dns = "dns",
    Refused = "refused",
    Unreachable = "unreachable",
    Proxy = "proxy",
    Tls = "tls",
    CertificateExpired = "certificate_expired",
    Unauthorized = "unauthorized",
    Forbidden = "forbidden",
    Unhealthy = "unhealthy",
    Storage = "storage",

    // wait_for_api
    ApiMissing = "api_missing",
    ApiUnavailable = "api_unavailable",
    NodeNotReady = "node_not_ready",
    PodNotReady = "pod_not_ready",
    NotRestarted = "not_restarted",
    NotStopped = "not_stopped",
    Unstable = "unstable",

    // oc_csr_approve
    CsrMissing = "csr_missing",
    CsrRefused = "csr_refused",
    CsrDenied = "csr_denied",
    CsrNotApproved = "csr_not_approved",
    CsrNotIssued = "csr_not_issued",
    NodeNotRegistered = "node_not_registered",
    KubeletUnreachable = "kubelet_unreachable",
    KubeletSilent = "kubelet_silent",

    // static_pod_cycle
    PodNotFound = "pod_not_found",
    ManifestInvalid = "manifest_invalid",
    ManifestShadowed = "manifest_shadowed",
    ImageUnavailable = "image_unavailable",
    VolumeUnavailable = "volume_unavailable",
    PodRejected = "pod_rejected",
    ContainerNotCreated = "container_not_created",
    KubeletDown = "kubelet_down",
    KubeletStuck = "kubelet_stuck",
    RuntimeUnreachable = "runtime_unreachable",
    CrashLoop = "crash_loop",
    ProbeFailed = "probe_failed",
    StopTimeout = "stop_timeout",
    TimedOut = "timed_out",
    Quorum = "quorum",
    Locked = "locked",
    WriteFailed = "write_failed",
    ManifestChanged = "manifest_changed",
    JournalUnsupported = "journal_unsupported",

    // node_info
    HostUnreadable = "host_unreadable",
    // cluster_certificates
    AuthorityExpired = "authority_expired",
    AuthorityKeyMissing = "authority_key_missing",
    KeyMismatch = "key_mismatch",
    ForeignCertificate = "foreign_certificate",
    ClockWrong = "clock_wrong",
    NoSpace = "no_space",
    StillServingOld = "still_serving_old",
    // etcd's modules
    EtcdNotFound = "etcd_not_found",
    MemberNotStarted = "member_not_started",
    MemberBehind = "member_behind",
    ClusterMismatch = "cluster_mismatch",
    EtcdAlarm = "etcd_alarm",
    SnapshotCorrupt = "snapshot_corrupt",
    SnapshotForeign = "snapshot_foreign",
    RestoreRefused = "restore_refused",
    RestoreFailed = "restore_failed",

    // node_drain
    NodeNotFound = "node_not_found",
    BudgetBlocks = "budget_blocks",
    BudgetsOverlap = "budgets_overlap",
    UnmanagedPod = "unmanaged_pod",
    LocalData = "local_data",
    DaemonsetPod = "daemonset_pod",
    ReplacementUnschedulable = "replacement_unschedulable",
    StuckTerminating = "stuck_terminating",
    PodsReturn = "pods_return",
    EvictionRefused = "eviction_refused",
    CordonLifted = "cordon_lifted",
    VolumesAttached = "volumes_attached",

    // Upgrades
    VersionSkew = "version_skew",
    VersionMismatch = "version_mismatch",
    NotKubeadm = "not_kubeadm",
    SettingsLost = "settings_lost",
    KubeadmFailed = "kubeadm_failed",
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code())
    }
}
