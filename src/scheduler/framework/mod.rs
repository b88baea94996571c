//! The plugin contract, and the machinery that runs plugins over many nodes and caches their
//! answers.
//!
//! A [`Plugin`] is written for one pod and one node. A [`PluginFactory`] builds it from a config, a
//! [`PluginRunner`] runs it over blocks of nodes, and a [`Profile`] holds the runners with the
//! [`Steps`] that put them in the configured order. A *step* is one plugin at one extension point.
//! Nothing here knows any plugin by name.
//!
//! A *class* is a set of pods that a plugin cannot tell apart, such as the pods with the same
//! tolerations. A plugin returns the class's fingerprint in a [`Reuse`]. That is the cache key: the
//! plugin's answer for a node is reused for the whole class until that node changes.
//!
//! A *trial* runs the filters on a copy of one node with pods added or removed: with the pods that
//! are nominated to it, or without the pods that preemption might evict.
//!
//! Every cache here is a [`ClassCache`]:
//!
//! | File | What it keeps for each class and node |
//! |---|---|
//! | `runner` | One plugin's filter result, and its raw score |
//! | `score_sums` | The weighted sum of the scores that need no normalising |
//! | `trial_cache` | The outcomes of trials |
//! | `columns` | The numbers that a plugin reads from the node |

mod api_client;
mod args;
mod cache;
mod cluster_event;
mod columns;
mod context;
mod diagnosis;
mod dry_run;
mod extension_point;
mod factory;
mod filter_results;
mod filtering;
mod handle;
mod plugin;
mod plugin_set;
mod profile;
mod runner;
mod score_block;
mod score_sums;
mod scores;
mod status;
mod steps;
mod trial_cache;

pub(crate) use api_client::ApiClient;
pub(crate) use args::{NoArgs, PluginArgs};
pub(crate) use cache::{ClassCache, StaleNodes};
pub(crate) use cluster_event::ClusterEvent;
pub(crate) use columns::{ColumnSpec, Columns, exact_f64};
pub(crate) use context::CycleContext;
pub(crate) use diagnosis::{Diagnosis, ExtenderRejection};
pub(crate) use dry_run::{Candidate, DryRun, no_victims_error};
pub(crate) use extension_point::ExtensionPoint;
pub(crate) use factory::{PluginFactory, PluginOrigin};
pub(crate) use filter_results::{FilterResults, RejectedNodes};
pub(crate) use filtering::Filters;
pub(crate) use handle::{ContractViolation, Handle};
pub(crate) use plugin::{Availability, Plugin};
pub(crate) use plugin_set::PluginSet;
pub(crate) use profile::Profile;
pub(crate) use runner::{DynPlugin, PluginRunner};
pub(crate) use score_block::{ColumnBlock, ScoreBlock, floor_to_i32};
pub(crate) use score_sums::{CachedScoreSums, ScoreSums, Scorer};
pub(crate) use scores::{MAX_NODE_SCORE, Prefer, Scores};
pub(crate) use status::{
    EnoughCandidates, FilterResult, NodeNote, ObjectWrite, Permit, PluginRejection, PostFilter,
    PreBind, PreFilter, PreScore, Rejection, Reuse,
};
pub(crate) use steps::{Step, Steps};
