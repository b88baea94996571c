//! The limits on how much input schedbench accepts. `docs/limits.md` states them for users.

use std::ops::RangeInclusive;

use super::time::Span;

// Files.

pub(crate) const MAX_FILE_BYTES: u64 = 2 << 30;
/// How deep the lists and maps of a YAML file may nest.
pub(crate) const DEEPEST_NESTING: usize = 100;
/// How many values the aliases of a YAML file may expand to. Each scalar counts, and so does each
/// start and end of a list or a map.
pub(crate) const MAX_ALIASED_VALUES: usize = 1_000_000;
/// The memory that all the params of a scenario may expand to.
pub(crate) const MAX_PARAM_BYTES: usize = 256 << 20;
/// The total size of the files that a scenario names, each counted as often as it is used. Cluster
/// dumps do not count.
pub(crate) const MAX_INCLUDED_BYTES: u64 = 4 << 30;
/// How many levels of subfolders are searched for input files.
pub(crate) const DEEPEST_FOLDER: usize = 16;
/// The size of the output of one rendering of a Go template.
pub(crate) const MAX_TEMPLATE_BYTES: usize = 64 << 20;
/// The iterations of all loops together in one rendering of a Go template.
pub(crate) const MAX_TEMPLATE_ITERATIONS: usize = 1_000_000;
/// The iterations of one `range` over a number in a Go template.
pub(crate) const LONGEST_TEMPLATE_RANGE: usize = 10_000;

// Objects.

/// The nodes in one group.
pub(crate) const MAX_NODES: u64 = 2_000_000;
/// The pods in one run.
pub(crate) const MAX_PODS: u64 = 200_000_000;
/// The pods that a snapshot may be scaled to, or a trace multiplied to. This is lower than
/// [`MAX_PODS`] because all of these pods are in memory from the start.
pub(crate) const MAX_LISTED_PODS: u64 = 20_000_000;
/// The pods of one job.
pub(crate) const MAX_JOB_SIZE: u32 = 1_000_000;
/// How often one job may be restarted. A job that is disturbed more often may never end.
pub(crate) const MAX_JOB_RESTARTS: u32 = 1000;
/// The Deployments in one pod group.
pub(crate) const MAX_DEPLOYMENTS: u32 = 100_000;
/// The number of a group's Deployments times the number of its kinds of pod.
pub(crate) const MAX_POD_VARIANTS: usize = 1_000_000;
/// The namespaces that one scheduler_perf op may create.
pub(crate) const MAX_NAMESPACES: u64 = 100_000;
/// The zones, or the regions, of one node group.
pub(crate) const MAX_DOMAINS: u32 = 100_000;
/// The size of a node's `padding`.
pub(crate) const MAX_PADDING_BYTES: u64 = 256 << 10;

// Time.

/// The longest duration that input may give: ten years.
pub(crate) const LONGEST_DURATION: Span = Span::from_secs(10 * 366 * 86_400);
/// The rates that input may give, per second.
pub(crate) const RATES: RangeInclusive<f64> = 1e-6..=1e9;
/// How far the simulated clock may advance: a hundred years.
pub(crate) const LONGEST_RUN: Span = Span::from_secs(100 * 365 * 86_400);
/// The nodes that a churn step without an end may replace. Each of them keeps some memory until the
/// run ends.
pub(crate) const MAX_CHURNED_NODES: u64 = 20_000_000;
/// How often the simulated clock may advance without a bind. A whole day of failed attempts, one
/// after another, advances it far fewer times.
pub(crate) const MAX_IDLE_EVENTS: u64 = 500_000_000;

// HTTP bodies.

/// The size of a request to a mock extender that is served over HTTP. It is large because a filter
/// call carries every Node object, unless the extender caches nodes.
pub(crate) const MAX_EXTENDER_REQUEST_BYTES: usize = 1 << 30;
/// An extender's reply may be this large, plus [`EXTENDER_REPLY_GROWTH`] times the size of the
/// request.
pub(crate) const EXTENDER_REPLY_ALLOWANCE: usize = 16 << 20;
/// How many times larger than the request a reply may be, since it may echo the request with
/// indentation.
pub(crate) const EXTENDER_REPLY_GROWTH: usize = 4;
/// The size of a request to the in-memory API server. This is kube-apiserver's own limit.
pub(crate) const MAX_API_REQUEST_BYTES: usize = 3 << 20;
