//! The `explain` command: loads a cluster's dump into the simulated scheduler, makes one scheduling
//! attempt for one pod, and keeps every reason and score.

mod devices;
mod explanation;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::explanation::Explanation;
use crate::base::{
    CallOutcome, Error, Moment, NodeId, PodId, Result, Seed, WarningCode, Warnings, WorkCounts,
};
use crate::dump::{Dump, PodsOfTemplate, warn_of_missing_kinds};
use crate::extender;
use crate::input::{Source, choices};
use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::k8s::{
    Admission, Body, DEFAULT_RELEASE, NodeInstance, Object, ObjectChange, PodInstance, PodTemplate,
    Release, VolumeBinder,
};
use crate::scenario::{LonePod, warn_of_templates};
use crate::scheduler::config::{SchedulerConfig, config_in, serve_unnamed_pods};
use crate::scheduler::{AttemptOptions, Caches, Scheduler, Trace};

/// The pod to explain, and the cluster and config to explain it with.
pub(crate) struct Question<'a> {
    /// The files and folders that hold the cluster's dump.
    pub cluster: &'a [PathBuf],
    /// The file that holds the pod, or a workload such as a Deployment.
    pub pod: &'a Path,
    /// The KubeSchedulerConfiguration's file. Without one, the defaults apply.
    pub config: Option<&'a Path>,
    /// The profile of the config that is to take the pod.
    pub scheduler_name: Option<&'a str>,
    /// The release to follow, in place of that of the dump's cluster.
    pub release: Option<Release>,
    pub allows_remote_extenders: bool,
    /// Whether to look at every node, where the scheduler would stop once enough are feasible.
    pub visits_all: bool,
}

/// The simulated time, which does not advance while a pod is explained.
const NOW: Moment = Moment::START;
const SEED: Seed = Seed(1);
/// The number, within its template, of a pod or node that is the template's only one.
const FIRST_ORDINAL: u32 = 0;
/// The id of the explained pod. The cluster's own pods are numbered from 1.
const EXPLAINED_POD: PodId = PodId { serial: 0, slot: 0 };

/// Explains the pod's first scheduling attempt.
pub(crate) fn explain(question: &Question<'_>) -> Result<Explanation> {
    let mut warnings = Warnings::default();
    let LonePod {
        template,
        mut objects,
    } = LonePod::read(question.pod, &mut warnings)?;
    if template.pod.spec.names_pod_group() {
        return Err(template.place.unsupported(
            "the pod is in a pod group, so where it goes depends on the group's other pods; remove \
             its `workloadRef` or `schedulingGroup` to have it explained by itself",
        ));
    }
    let mut pod = PodInstance::of(template.clone(), FIRST_ORDINAL);

    let mut dump = read_cluster(question.cluster, &mut warnings)?;
    let release = match (question.release, dump.cluster_version) {
        (Some(release), _) => release,
        (None, Some(version)) => Release::of_cluster(version, &mut warnings),
        (None, None) => DEFAULT_RELEASE,
    };
    template.check_fields_exist_in(release)?;
    let config = &match question.config {
        Some(path) => {
            let mut document = config_in(&Source::read(path)?)?;
            let is_unnamed = template.pod.spec.scheduler_name() == DEFAULT_SCHEDULER;
            if is_unnamed || question.scheduler_name.is_some() {
                serve_unnamed_pods(&mut document, question.scheduler_name)?;
            }
            SchedulerConfig::decode(&document, release, &[])?
        }
        None => SchedulerConfig::defaults(release, &[])?,
    };
    extender::check_urls(&config.extenders, question.allows_remote_extenders)?;
    config.check_simulated()?;
    let extenders = extender::connect(&[], &config.extenders, SEED)?;
    let mut scheduler = Scheduler::new(config, extenders, SEED, Caches::On)?;
    warn_of_likely_mistakes(config, &template, &dump, &objects, &mut warnings);
    let mut admission = Admission::default();
    let mut of_dump = std::mem::take(&mut dump.objects);
    devices::admit([&mut of_dump, &mut objects], release, &mut warnings)?;
    let made_claims =
        devices::claims_from_templates(EXPLAINED_POD, &pod, of_dump.iter().chain(&objects));
    objects.extend(made_claims);
    load_objects(&mut scheduler, &mut admission, of_dump, objects)?;
    load_nodes_and_pods(&mut scheduler, &mut admission, dump, &pod, &mut warnings)?;

    pod.template = admission.admit_pod(&template)?;
    let compiled = scheduler.compile(EXPLAINED_POD, &pod)?;
    if compiled.spec.profile.is_none() {
        return Err(unknown_profile_error(&template, config));
    }
    let node_name = &template.pod.spec.node_name;
    if !node_name.is_empty() {
        let message =
            format!("the pod is on `{node_name}` already; it is explained as if it were new");
        warnings.raise(WarningCode::PodHasNode, message);
    }

    let mut explanation = Explanation {
        warnings,
        ..Explanation::of(&compiled, scheduler.cluster())
    };
    if let Some(reason) = scheduler.reason_for_holding(&compiled) {
        explanation.message = Some(reason.to_string());
        return Ok(explanation);
    }
    scheduler.add_pending(compiled, NOW);
    let trace = Trace {
        visits_all: question.visits_all,
        ..Trace::default()
    };
    explain_attempt(&mut scheduler, trace, &mut explanation);
    warn_of_failed_extender_calls(&mut scheduler, &mut explanation.warnings);
    Ok(explanation)
}

/// Makes one attempt for the explained pod, and adds what happened to `explanation`.
fn explain_attempt(scheduler: &mut Scheduler, mut trace: Trace, explanation: &mut Explanation) {
    if let Some(popped) = scheduler.take(EXPLAINED_POD) {
        let options = AttemptOptions {
            trace: Some(&mut trace),
            ..AttemptOptions::default()
        };
        let attempt = scheduler.attempt(popped, NOW, options, &mut WorkCounts::default());
        match attempt.decision {
            Ok(placement) => explanation.add_choice(placement.node, &trace, scheduler.cluster()),
            Err(failed_attempt) => {
                let rejected = scheduler.put_back(EXPLAINED_POD, failed_attempt, NOW, NOW);
                if rejected.failure.is_error() {
                    // kube-scheduler forgets which nodes were feasible when it fails to score them.
                    trace.feasible.clear();
                }
                explanation.add_rejection(&rejected, scheduler.cluster());
            }
        }
    }
    explanation.add_trace(&trace, scheduler.cluster());
}

fn unknown_profile_error(template: &PodTemplate, config: &SchedulerConfig) -> Error {
    let name = template.pod.spec.scheduler_name();
    let profiles = config.profiles.iter().map(|profile| profile.name.as_str());
    let fix = choices(name, profiles);
    let place = template.place.key("spec").key("schedulerName");
    place.error(format!(
        "no profile of the scheduler config is named `{name}`; {fix}"
    ))
}

fn warn_of_failed_extender_calls(scheduler: &mut Scheduler, warnings: &mut Warnings) {
    for call in scheduler.drain_extender_calls() {
        if let CallOutcome::Failed { message, .. } = call.outcome {
            let failure = format!(
                "the {} call to the extender {} failed: {message}",
                call.verb.name(),
                call.extender
            );
            warnings.raise(WarningCode::ExtenderFailed, failure);
        }
    }
}

/// Reads a cluster's dump, and warns of what was left out of it. An empty dump is an error.
fn read_cluster(paths: &[PathBuf], warnings: &mut Warnings) -> Result<Dump> {
    let dump = Dump::read(paths)?;
    let names: Vec<_> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    let names = names.join(", ");
    if dump.nodes.is_empty() && dump.pods.is_empty() && dump.objects.is_empty() {
        let omitted: String = dump
            .omissions
            .messages()
            .map(|(_, message)| format!(" ({message})"))
            .collect();
        let fix = "it should hold the cluster's nodes and pods";
        return Err(Error::input(format!("{names}: is empty{omitted}; {fix}")));
    }
    for (code, message) in dump.omissions.messages() {
        warnings.raise(code, format!("{names}: {message}"));
    }
    Ok(dump)
}

fn warn_of_likely_mistakes(
    config: &SchedulerConfig,
    explained: &Arc<PodTemplate>,
    dump: &Dump,
    objects_of_pod: &[Arc<Object>],
    warnings: &mut Warnings,
) {
    let mut pods = vec![explained.clone()];
    pods.extend(dump.pods.iter().map(|like| like.template.clone()));
    config.warn_of_ineffective_settings(&dump.nodes, warnings);
    warn_of_templates(&pods, &dump.nodes, warnings);
    let mut objects = dump.objects.clone();
    objects.extend(
        objects_of_pod
            .iter()
            .filter(|it| it.body.is_about_devices())
            .cloned(),
    );
    warn_of_missing_kinds([explained], &objects, warnings);
}

/// Gives the scheduler the dump's objects, and then applies those that come with the explained pod.
fn load_objects(
    scheduler: &mut Scheduler,
    admission: &mut Admission,
    of_dump: Vec<Arc<Object>>,
    mut of_pod: Vec<Arc<Object>>,
) -> Result<()> {
    // Applying a claim or a volume that the cluster has already would not undo its binding.
    of_pod.retain(|object| {
        let is_storage = matches!(object.body, Body::Claim(_) | Body::Volume(_));
        !is_storage || of_dump.iter().all(|stored| stored.key != object.key)
    });
    let mut volumes = VolumeBinder::default();
    let mut put = |object| {
        let object = admission.admit_object(object);
        admission.observe(&object, ObjectChange::Put);
        scheduler.apply_object(&object, NOW);
        object
    };
    for object in of_dump.into_iter().map(&mut put) {
        // A claim of the dump stays as the cluster has left it, bound or not.
        if !matches!(object.body, Body::Claim(_)) {
            volumes.observe(&object);
        }
    }
    for object in of_pod.into_iter().map(&mut put) {
        volumes.observe(&object);
    }
    for object in volumes.bind_claims()? {
        scheduler.put_object(&object, NOW);
    }
    Ok(())
}

/// Gives the dump's nodes and then its pods to the scheduler, by name, as a starting kube-scheduler
/// lists them. The dump's own copy of the explained pod is left out.
fn load_nodes_and_pods(
    scheduler: &mut Scheduler,
    admission: &mut Admission,
    dump: Dump,
    explained: &PodInstance,
    warnings: &mut Warnings,
) -> Result<()> {
    for (index, template) in dump.nodes.into_iter().enumerate() {
        let node = Arc::new(NodeInstance::verbatim(template, FIRST_ORDINAL));
        scheduler.put_node(NodeId::new(index), &node, NOW);
    }
    let mut pods: Vec<PodInstance> = dump
        .pods
        .into_iter()
        .flat_map(PodsOfTemplate::into_instances)
        .collect();
    pods.retain(|pod| pod.namespace() != explained.namespace() || pod.name() != explained.name());
    pods.sort_by_cached_key(|pod| format!("{}/{}", pod.namespace(), pod.name()));
    for (serial, mut pod) in (EXPLAINED_POD.serial + 1..).zip(pods) {
        let id = PodId {
            serial,
            slot: serial,
        };
        pod.template = admission.admit_pod(&pod.template)?;
        let compiled = scheduler.compile(id, &pod)?;
        let node_name = pod.node_name();
        match scheduler.cluster().find_node(node_name).map(|node| node.id) {
            Some(node) => scheduler.add_bound(compiled, node, NOW),
            None if node_name.is_empty() => {
                scheduler.add_pending(compiled, NOW);
            }
            None => warnings.raise(
                WarningCode::PodOnUnknownNode,
                format!(
                    "pods on `{node_name}` were passed over, because the cluster has no such node"
                ),
            ),
        }
    }
    Ok(())
}
