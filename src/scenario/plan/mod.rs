//! Validates a [`Scenario`] and lowers (translates) it to a [`Plan`]: a scheduler config, pass/fail
//! bounds on the results (gates), and a [`Workload`] made of ops, the instructions that a run
//! executes.
//!
//! A fault is an error in the user's input. Faults are collected and reported together.

mod admission;
pub(super) mod amounts;
mod bundle;
#[cfg(feature = "cli")]
mod created_nodes;
mod device_admission;
mod devices;
mod gangs;
mod gates;
mod idle_extenders;
mod listed_owners;
#[cfg(feature = "cli")]
pub(super) mod lone_pod;
mod needs;
#[cfg(feature = "live")]
mod node_preview;
mod node_topology;
mod nodes;
mod not_modelled;
mod op;
mod owner;
mod owner_object;
mod pod_base;
mod pod_factory;
mod pod_rules;
mod pods;
mod quota;
mod release;
mod scheduler_config;
mod shares;
mod shorthand;
mod size;
mod source;
mod stateful_pod;
mod steps;
mod workload;
mod workload_manifest;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

pub(crate) use devices::DeviceModel;
pub(crate) use gangs::GangSupport;
pub(crate) use op::{
    AllocateClaims, ControllerSpec, Drain, Fill, Members, NodeChoice, Op, Outage, Pace, PodScope,
    PublishDevices, Task, WaitFor, Work,
};
pub(crate) use owner::{
    Apply, ControllerKind, DaemonNodes, Desired, OwnedPodsMeasured, Owner, OwnerOrigin,
};
pub(super) use pod_base::PodBase;
pub(super) use pod_rules::GROUP_LABEL;
pub(crate) use quota::Quota;
pub(crate) use release::ReleaseChoice;
pub(crate) use source::{
    AnySource, Draw, FIRST_ORDINAL, JobSource, Maker, NewJob, NewNode, NewPod, NodeGroupId,
    NodeSource, PodSource, Source, Timetable,
};
pub(crate) use workload::Workload;

use self::scheduler_config::WrittenConfig;
use super::{Scenario, scheduler_perf, trace};
use crate::base::{Result, WarningCode};
use crate::extender::Mock;
use crate::input::{Faults, Place};
use crate::results::Gate;
use crate::scheduler::PluginFactory;
use crate::scheduler::config::{ExtenderConfig, SchedulerConfig, check_extenders};

/// Everything about a run except its seed and its target (the simulator or a real cluster).
pub(crate) struct Plan {
    pub name: String,
    pub description: String,
    /// What the scenario was loaded from, as the user named it.
    pub source: Option<String>,
    pub params: IndexMap<String, Value>,
    /// A hash of the steps, the mock extenders, the params and the files that the steps read.
    pub workload_hash: String,
    /// Like `workload_hash`, but without the mock extenders, which are part of the scheduler under
    /// test.
    pub steps_hash: String,
    /// A hash of the mock extenders alone.
    pub extenders_hash: String,
    pub config: SchedulerConfig,
    /// The scenario's `featureGates`, which count as part of the scheduler's config. Those of a
    /// scheduler_perf workload are in `workload_hash`.
    own_feature_gates: BTreeMap<String, bool>,
    /// The profile of another side of a comparison that the config's only one serves the pods of.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub stands_in_for: Option<String>,
    pub mocks: Vec<Mock>,
    /// The bounds on the results, each with the place where it was written.
    pub gates: Vec<(Gate, Place)>,
    pub workload: Workload,
    /// The name of the scheduler that the plan is for, unless that is kube-scheduler.
    pub scheduler: Option<String>,
    /// Whether a run keeps the times of each pod.
    pub logs_pods: bool,
}

/// What planning has to know beside the scenario.
#[derive(Clone, Copy, Default)]
pub(crate) struct PlanSettings<'a> {
    /// The plugins that the scheduler config may enable beside the built-in ones.
    pub user_plugins: &'a [PluginFactory],
    pub release: ReleaseChoice,
    /// Whether a real scheduler runs it, which may read fields and kinds that schedbench does not.
    pub is_for_real_scheduler: bool,
    /// Whether a run keeps the times of each pod.
    pub logs_pods: bool,
    /// The profile of the scheduler config that is to serve every pod.
    pub scheduler_name: Option<&'a str>,
    /// The profiles of their own naming that the configs of a comparison have.
    pub compared_profiles: &'a [String],
    /// The name of a scheduler other than kube-scheduler.
    pub scheduler: Option<&'a str>,
    pub gangs: GangSupport<'a>,
    /// Whether a scheduler without gangs may be given a gang's pods one by one.
    pub allows_piecemeal: bool,
}

impl Plan {
    /// Plans a scenario for the simulation, with only the built-in plugins. Gangs are no fault here,
    /// since the caller does not know which scheduler is to run them.
    pub fn of(scenario: &Scenario) -> Result<Self> {
        let settings = PlanSettings {
            allows_piecemeal: true,
            ..PlanSettings::default()
        };
        Self::with(scenario, settings)
    }

    pub fn with(scenario: &Scenario, settings: PlanSettings<'_>) -> Result<Self> {
        let Scenario { spec, place, .. } = scenario;
        let mut workload = Workload {
            is_for_real_scheduler: settings.is_for_real_scheduler,
            ..Workload::default()
        };
        let mut faults = Faults::default();
        let mut gates = Vec::new();
        faults.require(
            !spec.name.trim().is_empty(),
            &place.key("name"),
            "give the scenario a name",
        );
        if let Some(perf) = &scenario.perf {
            gates = faults
                .ok_or_record(scheduler_perf::lower(perf, &mut workload, &scenario.folder))
                .unwrap_or_default();
        }

        // Planning goes on after a fault in the config, so that the other faults are found too.
        let written_config = WrittenConfig::find(scenario, &mut workload.files);
        if scenario.perf.is_none() || !spec.steps.is_empty() {
            workload.has_controllers = true;
            let profile_names = written_config.as_ref().map(WrittenConfig::profile_names);
            steps::lower(
                scenario,
                profile_names.unwrap_or_default(),
                &mut workload,
                &mut faults,
            );
        }
        for name in spec.feature_gates.keys() {
            faults.require(
                !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric()),
                &place.key("featureGates").key(name.clone()),
                "a feature gate's name has only letters and digits, as SchedulerAsyncPreemption has",
            );
        }
        workload.feature_gates.extend(spec.feature_gates.clone());
        // The steps come first, because a snapshot may decide by which release the config is read.
        let release = release::choose(scenario, settings.release, &mut workload, &mut faults);
        let with_gangs = gangs::settle(
            &mut workload,
            release,
            settings.gangs,
            settings.allows_piecemeal,
        );
        let release = faults.ok_or_record(with_gangs).unwrap_or(release);
        let mut stands_in_for = None;
        let config = written_config.and_then(|mut written| {
            // Choosing copies a profile, so faults are first looked for where they were written.
            written.decode_for(&mut workload, release, settings.user_plugins)?;
            if settings.scheduler_name.is_none() {
                stands_in_for = written.stands_in_for(settings.compared_profiles, &workload)?;
            }
            written.choose_profile(settings.scheduler_name.or(stands_in_for), &mut workload)?;
            written.decode_for(&mut workload, release, settings.user_plugins)
        });

        let mocks = resolve_mocks(scenario, &mut faults);
        let mut extenders = match &config {
            Ok(config) => config.extenders.clone(),
            Err(_) => Vec::new(),
        };
        extenders.extend(mocks.iter().map(|mock| mock.config.clone()));
        check_extenders(&extenders, &mut faults);
        check_mock_names(&mocks, &mut faults);

        if workload.shares_gpus {
            faults.ok_or_record(trace::check_nodes_share_gpus(&workload.sample_nodes));
        }
        size::check(&workload, place, &mut faults);
        admission::check(&workload, &mut faults);
        faults.ok_or_record(device_admission::admit(&mut workload, release, place));
        amounts::warn_of_templates(
            &workload.sample_pods,
            &workload.sample_nodes,
            &mut workload.warnings,
        );
        warn_of_unknown_fields(&mut workload);
        for (gate_place, expect) in place.key("expect").each(&spec.expect) {
            if let Some(gate) = gates::lower(expect, &gate_place, &mut faults) {
                gates.push((gate, gate_place));
            }
        }
        let config = faults.finish_with(config)?;
        config.warn_of_ineffective_settings(&workload.sample_nodes, &mut workload.warnings);
        idle_extenders::warn_of(&extenders, &mocks, &mut workload.warnings);

        Ok(Self {
            name: spec.name.clone(),
            description: spec.description.trim().to_owned(),
            source: scenario.source.clone(),
            params: spec.params.clone(),
            workload_hash: workload_hash(scenario, &workload),
            steps_hash: steps_hash(scenario, &workload),
            extenders_hash: content_hash(&spec.extenders),
            config,
            own_feature_gates: spec.feature_gates.clone(),
            stands_in_for: stands_in_for.map(str::to_owned),
            mocks,
            gates,
            workload,
            scheduler: settings.scheduler.map(str::to_owned),
            logs_pods: settings.logs_pods,
        })
    }

    /// Returns the extenders of the scheduler config, and then the mocks.
    pub fn extenders(&self) -> impl Iterator<Item = &ExtenderConfig> {
        let mocks = self.mocks.iter().map(|mock| &mock.config);
        self.config.extenders.iter().chain(mocks)
    }

    pub fn config_hash(&self) -> String {
        if self.own_feature_gates.is_empty() {
            content_hash(&self.config.manifest)
        } else {
            content_hash(&(&self.config.manifest, &self.own_feature_gates))
        }
    }

    /// Visits each node that a step creates, without running the plan. Churn and patches are left
    /// out.
    #[cfg(feature = "cli")]
    pub fn each_node(
        &self,
        seed: crate::base::Seed,
        visit: impl FnMut(&crate::k8s::NodeInstance),
    ) -> Result<()> {
        created_nodes::visit_each(&self.workload, seed, visit)
    }
}

fn warn_of_unknown_fields(workload: &mut Workload) {
    for field in workload
        .sample_pods
        .iter()
        .flat_map(|pod| &pod.unknown_fields)
    {
        let message =
            format!("schedbench does not know the field {field}, and passes it on as it is");
        workload.warnings.raise(WarningCode::UnknownField, message);
    }
}

fn resolve_mocks(scenario: &Scenario, faults: &mut Faults) -> Vec<Mock> {
    let extenders = scenario.place.key("extenders").each(&scenario.extenders);
    extenders
        .filter_map(|(place, extender)| extender.resolve(&place, faults))
        .collect()
}

fn check_mock_names(mocks: &[Mock], faults: &mut Faults) {
    for (index, mock) in mocks.iter().enumerate() {
        let is_unique = mocks[..index]
            .iter()
            .all(|earlier| earlier.config.name != mock.config.name);
        faults.require(
            is_unique,
            &mock.config.place.key("name"),
            "an earlier extender has this name; choose another",
        );
    }
}

fn workload_hash(scenario: &Scenario, workload: &Workload) -> String {
    let spec = &scenario.spec;
    content_hash(&(
        &spec.steps,
        &spec.extenders,
        scenario.perf.as_deref(),
        &spec.params,
        &workload.included,
    ))
}

fn steps_hash(scenario: &Scenario, workload: &Workload) -> String {
    let spec = &scenario.spec;
    // A scenario's steps already contain the values of its params. A scheduler_perf workload only
    // refers to its params, so they are hashed with it.
    let perf = scenario.perf.as_deref().map(|perf| (perf, &spec.params));
    content_hash(&(&spec.steps, perf, &workload.included))
}

/// Hashes a value's JSON form, in which the order of keys does not matter.
fn content_hash(content: &impl serde::Serialize) -> String {
    let mut value = serde_json::to_value(content).unwrap_or_default();
    value.sort_all_objects();
    let hash = xxhash_rust::xxh3::xxh3_64(value.to_string().as_bytes());
    format!("{hash:016x}")
}
