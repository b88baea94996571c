//! Lowers a workload's ops to the script's own.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::PerfWorkload;
use super::file::{self, ChurnMode, Stage};
use super::go_template::GoTemplate;
use super::objects::{self, Blueprint, PodExtras};
use crate::manifest::input::{Decoding, Document, Faults, Place, Source as Text, choices, decode_with};
use crate::manifest::names::check_short_name;
use crate::manifest::{DurationText, Labels, Object, PodTemplate, parse_duration};
use crate::model::{GroupId, Result, Span, WindowId};
use crate::scenario::format::params::Params;
use crate::scenario::plan::{
    AnySource, MOST_NODES, MOST_PODS, Members, NodeSource, Op, Pace, PodScope, PodSource, Source, Task, WaitFor, Work,
    Workload,
};
use crate::scenario::spec::Wait;

const OPCODES: [&str; 12] = [
    "createNodes",
    "createNamespaces",
    "createPods",
    "createPodSets",
    "deletePods",
    "churn",
    "barrier",
    "sleep",
    "createAny",
    "updateAny",
    "startCollectingMetrics",
    "stopCollectingMetrics",
];
const MOST_POD_SETS: u64 = 100_000;

/// What `startCollectingMetrics` measures.
struct Collecting {
    window: WindowId,
    namespaces: Vec<String>,
    labels: Labels,
}

struct Lowering<'a> {
    perf: &'a PerfWorkload,
    workload: &'a mut Workload,
    folder: &'a Path,
    /// Counts ops after pod sets are expanded.
    index: usize,
    used_params: BTreeSet<String>,
    groups_by_namespace: IndexMap<String, Vec<GroupId>>,
    /// For each namespace that the run knows, the pods that it has not waited for.
    tallies: IndexMap<String, u64>,
    collecting: Option<Collecting>,
}

pub(super) fn lower(perf: &PerfWorkload, workload: &mut Workload, folder: &Path) -> Result<()> {
    let (groups_by_namespace, tallies) = (IndexMap::new(), IndexMap::new());
    let mut lowering = Lowering {
        perf,
        workload,
        folder,
        index: 0,
        used_params: BTreeSet::new(),
        groups_by_namespace,
        tallies,
        collecting: None,
    };
    let (ops, mut faults) = (perf.case_place.key("workloadTemplate"), Faults::default());
    for (place, op) in ops.each(&perf.ops) {
        faults.keep(lowering.op(op, &place));
    }
    faults.finish()?;
    let mut faults = Faults::default();
    for name in perf.params.keys().filter(|name| !lowering.used_params.contains(*name)) {
        faults.add(&perf.place.key("params").key(name.clone()), "no op uses this param; remove it");
    }
    faults.require(
        !lowering.workload.windows.is_empty(),
        &ops,
        "no op is measured; add `collectMetrics: true` to a createPods op",
    );
    lowering.workload.ops.extend(lowering.collecting.map(|collecting| Op::CloseWindow(collecting.window)));
    faults.finish()
}

fn fields<T: DeserializeOwned>(op: &Value, place: &Place) -> Result<T> {
    let mut op = op.clone();
    op.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| !key.eq_ignore_ascii_case("opcode")));
    Ok(decode_with(&op, place, Decoding::AnyCase)?.value)
}

impl Lowering<'_> {
    fn op(&mut self, op: &Value, place: &Place) -> Result<()> {
        let opcode =
            op.as_object().and_then(|fields| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case("opcode")));
        let opcode = opcode
            .and_then(|(_, opcode)| opcode.as_str())
            .ok_or_else(|| place.error("the field `opcode` is missing; add it"))?;
        let refuse = |subject: &str| {
            Err(place
                .key("opcode")
                .unsupported(format!("{opcode} needs {subject}, which schedbench does not simulate")))
        };
        let outcome = match opcode {
            "createNodes" => fields(op, place).and_then(|op| self.create_nodes(op, place)),
            "createNamespaces" => fields(op, place).and_then(|op| self.create_namespaces(&op, place)),
            "createPods" => fields(op, place).and_then(|op| self.create_pods(&op, place)),
            "createPodSets" => return self.create_pod_sets(&fields(op, place)?, place),
            "deletePods" => fields(op, place).and_then(|op| self.delete_pods(op, place)),
            "churn" => fields(op, place).and_then(|op| self.churn(&op, place)),
            "barrier" => fields(op, place).and_then(|op| self.barrier(op, place)),
            "sleep" => fields(op, place)
                .and_then(|op: file::Sleep| self.duration(&op.duration, &op.duration_param, place))
                .map(|span| self.workload.ops.push(Op::Sleep(span))),
            "createAny" => fields(op, place).and_then(|op| self.create_any(&op, place)),
            "updateAny" => fields(op, place).and_then(|op| self.update_any(&op, place)),
            "startCollectingMetrics" => fields(op, place).and_then(|op| self.start_collecting(op, place)),
            "stopCollectingMetrics" => fields::<file::NoFields>(op, place).and_then(|_| self.stop_collecting(place)),
            "startCollectingProfile" | "stopCollectingProfile" => {
                self.workload.warnings.raise("op-without-effect", "the workload's profile ops have no effect here");
                Ok(())
            }
            "createResourceDriver" | "createResourceClaims" | "allocResourceClaims" => {
                refuse("dynamic resource allocation")
            }
            "createPodGroups" => refuse("pod groups"),
            _ => Err(place.key("opcode").error(format!("unknown opcode `{opcode}`; {}", choices(opcode, OPCODES)))),
        };
        self.index += 1;
        outcome
    }

    fn param(&mut self, reference: &str, place: &Place) -> Result<Value> {
        let name = reference
            .strip_prefix('$')
            .ok_or_else(|| place.error(format!("a param is written with a dollar sign: ${reference}")))?;
        self.used_params.insert(name.to_owned());
        let missing = || self.perf.place.key("params").error(format!("the param `{name}` is missing; add it"));
        self.perf.params.get(name).cloned().ok_or_else(missing)
    }

    /// The param's value if the op names one. `wanted` says what `convert` accepts.
    fn typed_param<T>(
        &mut self,
        reference: &Option<String>,
        place: &Place,
        wanted: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(reference) = reference else { return Ok(None) };
        let value = self.param(reference, place)?;
        let wrong = || {
            self.perf
                .place
                .key("params")
                .key(reference[1..].to_owned())
                .error(format!("expected {wanted}, found {value}"))
        };
        convert(&value).map(Some).ok_or_else(wrong)
    }

    fn count(&mut self, literal: u64, reference: &Option<String>, most: u64, place: &Place) -> Result<u64> {
        let whole = |value: &Value| value.as_f64().filter(|number| *number >= 0.0).map(|number| number as u64);
        match self.typed_param(reference, place, "a number from 0 up", whole)?.unwrap_or(literal) {
            count if count > most => {
                Err(place.error(format!("a count of {count} is above the limit; use at most {most}")))
            }
            count => Ok(count),
        }
    }

    fn duration(&mut self, literal: &Option<DurationText>, reference: &Option<String>, place: &Place) -> Result<Span> {
        let from_param =
            self.typed_param(reference, place, "a duration such as 10s", |value| parse_duration(value.as_str()?).ok())?;
        let from_literal =
            || literal.as_ref().ok_or("add a `duration` or a `durationParam`".to_owned()).and_then(DurationText::parse);
        from_param.map_or_else(|| from_literal().map_err(|message| place.key("duration").error(message)), Ok)
    }

    fn plain(&mut self, path: &str, place: Place) -> Result<Document> {
        self.workload.include(self.folder, path, &place)?.document("one manifest")
    }

    fn blueprint(&mut self, path: &str, place: &Place, count: u64, params: &Params) -> Result<Blueprint> {
        let mut variables = Vec::new();
        for (name, value) in params {
            let resolved =
                match value.as_str().filter(|text| text.starts_with('$')).map(|text| (text, text.split_once('|'))) {
                    None => value.clone(),
                    Some((_, Some((reference, fallback)))) if !self.perf.params.contains_key(&reference[1..]) => {
                        Text::new(format!("the default of `{name}`"), fallback)
                            .documents()?
                            .pop()
                            .map_or_else(|| json!(""), |document| document.value)
                    }
                    Some((_, Some((reference, _))) | (reference, None)) => self.param(reference, place)?,
                };
            variables.push((name, resolved));
        }
        let source = self.workload.include(self.folder, path, place)?;
        match GoTemplate::parse(&source, count, variables.into_iter())? {
            Some(template) => Ok(Blueprint::Rendered(template)),
            None => source.document("one manifest").map(Blueprint::Fixed),
        }
    }

    /// The op's namespace, which the run then knows.
    fn namespace(&mut self, stated: &Option<String>, place: &Place) -> Result<String> {
        let namespace = stated.clone().unwrap_or_else(|| format!("namespace-{}", self.index));
        check_short_name(&namespace, 63).map_err(|message| place.key("namespace").error(message))?;
        self.tallies.entry(namespace.clone()).or_default();
        Ok(namespace)
    }

    fn scope(&self, namespace: &str, labels: Labels) -> PodScope {
        PodScope { groups: self.groups_by_namespace.get(namespace).cloned().unwrap_or_default(), labels }
    }

    fn wait(&mut self, namespace: &str, labels: Labels, until: Wait, enough: u64, place: &Place) {
        let scope = self.scope(namespace, labels);
        self.workload.ops.push(Op::Wait(WaitFor {
            scope,
            until,
            enough: Some(enough),
            timeout: WaitFor::DEFAULT_TIMEOUT,
            place: place.clone(),
        }));
    }

    fn node_source(&mut self, blueprint: Blueprint, strategies: Option<file::CreateNodes>) -> Result<Source> {
        let make = objects::node_maker(blueprint, self.index, strategies)?;
        Ok(Source::Nodes(NodeSource { group: self.workload.add_node_group(format!("op-{}", self.index)), make }))
    }

    fn pod_source(&mut self, blueprint: Blueprint, namespace: &str, extras: PodExtras) -> Result<PodSource> {
        let (sample, make) = objects::pod_maker(blueprint, self.index, namespace, extras)?;
        let groups = self.groups_by_namespace.entry(namespace.to_owned()).or_default();
        let name = if groups.is_empty() { namespace.to_owned() } else { format!("{namespace} ({})", groups.len() + 1) };
        let group = self.workload.add_pod_group(name);
        groups.push(group);
        let window = self
            .collecting
            .as_ref()
            .filter(|collecting| collecting.covers(&sample))
            .map(|collecting| collecting.window);
        self.workload.sample_pods.push(sample);
        Ok(PodSource { group, window, make })
    }

    fn create_nodes(&mut self, op: file::CreateNodes, place: &Place) -> Result<()> {
        let count = self.count(op.count, &op.count_param, MOST_NODES, place)?;
        let blueprint = match &op.node_template_path {
            Some(path) => self.blueprint(path, &place.key("nodeTemplatePath"), count, &op.template_params)?,
            None => Blueprint::built_in_node(self.index, place.generated()),
        };
        let source = self.node_source(blueprint, Some(op))?;
        self.workload.ops.push(Task::at_once(Work::Create(source), count));
        Ok(())
    }

    fn create_namespaces(&mut self, op: &file::CreateNamespaces, place: &Place) -> Result<()> {
        let count = self.count(op.count, &op.count_param, MOST_POD_SETS, place)?;
        let template = match &op.namespace_template_path {
            Some(path) => self.plain(path, place.key("namespaceTemplatePath"))?,
            None => Document { value: json!({}), place: place.generated() },
        };
        for nth in 0..count {
            let (name, mut document) = (format!("{}-{nth}", op.prefix), template.clone());
            let is_new = !self.tallies.contains_key(&name) && !self.groups_by_namespace.contains_key(&name);
            self.namespace(&Some(name.clone()), place)?;
            json_patch::merge(
                &mut document.value,
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            );
            let namespace: Arc<Object> = objects::decode_object(document)?;
            self.workload.ops.extend(is_new.then(|| Task::put(namespace)));
        }
        Ok(())
    }

    fn create_pod_sets(&mut self, op: &file::CreatePodSets, place: &Place) -> Result<()> {
        let inner = &op.create_pods_op;
        self.used_params.extend(inner.count_param.iter().map(|reference| reference.trim_start_matches('$').to_owned()));
        for nth in 0..self.count(op.count, &op.count_param, MOST_POD_SETS, place)? {
            let namespace = Some(format!("{}-{nth}", op.namespace_prefix));
            self.create_pods(&file::CreatePods { namespace, ..inner.clone() }, &place.key("createPodsOp"))?;
            self.index += 1;
        }
        Ok(())
    }

    fn pod_extras(&mut self, op: &file::CreatePods, place: &Place) -> Result<PodExtras> {
        let volumes = match (&op.persistent_volume_template_path, &op.persistent_volume_claim_template_path) {
            (Some(volume), Some(claim)) => Some((
                self.plain(volume, place.key("persistentVolumeTemplatePath"))?,
                self.plain(claim, place.key("persistentVolumeClaimTemplatePath"))?,
            )),
            (None, None) => None,
            _ => {
                return Err(place.error(
                    "give both persistentVolumeTemplatePath and persistentVolumeClaimTemplatePath, or neither",
                ));
            }
        };
        let is_batched = op.signature_batch_size.is_some() || op.signature_batch_size_param.is_some();
        let size =
            self.count(op.signature_batch_size.unwrap_or(1), &op.signature_batch_size_param, MOST_PODS, place)?;
        Ok(PodExtras { volumes, signature_batch: is_batched.then_some(size) })
    }

    fn create_pods(&mut self, op: &file::CreatePods, place: &Place) -> Result<()> {
        let each = self.count(op.count, &op.count_param, MOST_PODS, place)?;
        let count = each * self.count(1, &op.count_multiplier_param, MOST_PODS / each.max(1), place)?;
        let is_steady = self
            .typed_param(&op.steady_state_param, place, "true or false", Value::as_bool)?
            .unwrap_or(op.steady_state);
        let duration = if is_steady || op.duration_param.is_some() {
            self.duration(&op.duration, &op.duration_param, place)?
        } else {
            Span::ZERO
        };
        if op.skip_wait_to_completion && (op.collect_metrics || is_steady) {
            return Err(place.error("skipWaitToCompletion excludes collectMetrics and steadyState; remove one"));
        } else if is_steady && (duration == Span::ZERO || count == 0) {
            return Err(place.error("steadyState needs a duration and a count above zero"));
        } else if op.collect_metrics && self.collecting.is_some() {
            return Err(place.error("metrics are already being collected; remove `collectMetrics`"));
        }
        let blueprint = match (&op.pod_template_path, &self.perf.default_pod_template) {
            (Some(path), _) => self.blueprint(path, &place.key("podTemplatePath"), count, &op.template_params)?,
            (None, Some(path)) => {
                self.blueprint(path, &self.perf.case_place.key("defaultPodTemplatePath"), count, &op.template_params)?
            }
            (None, None) => Blueprint::built_in_pod(place.generated()),
        };
        let (namespace, extras) = (self.namespace(&op.namespace, place)?, self.pod_extras(op, place)?);
        let mut source = self.pod_source(blueprint, &namespace, extras)?;
        let own_window = op.collect_metrics.then(|| self.workload.open_window(&namespace));
        source.window = own_window.or(source.window);
        self.workload.expected_pods += count;
        self.workload.ops.extend(is_steady.then_some(Op::Repeat { ops: 3, duration }));
        self.workload.ops.push(Task::at_once(Work::Create(Source::Pods(source)), count));
        if op.skip_wait_to_completion {
            self.tallies[&namespace] += count;
        } else {
            self.wait(&namespace, Labels::new(), Wait::Bound, count, place);
        }
        let everything = Work::Delete { members: Members::Pods(self.scope(&namespace, Labels::new())), at_once: true };
        self.workload.ops.extend(is_steady.then(|| Task::at_once(everything, u64::MAX)));
        self.workload.ops.extend(own_window.map(Op::CloseWindow));
        Ok(())
    }

    fn delete_pods(&mut self, op: file::DeletePods, place: &Place) -> Result<()> {
        if !self.groups_by_namespace.contains_key(&op.namespace) {
            let fix = choices(&op.namespace, self.groups_by_namespace.keys().map(String::as_str));
            return Err(place
                .key("namespace")
                .error(format!("no earlier op creates pods in `{}`; {fix}", op.namespace)));
        }
        let work =
            Work::Delete { members: Members::Pods(self.scope(&op.namespace, op.label_selector)), at_once: false };
        let task = Task { work, pace: pace(op.delete_pods_per_second), count: None };
        self.workload.ops.push(Op::Run { task, in_background: op.skip_wait_to_completion });
        Ok(())
    }

    fn any_source(&mut self, blueprint: Blueprint, namespace: &Option<String>, place: &Place) -> Result<AnySource> {
        let first = blueprint.document(0)?;
        let kind = first.value["kind"].as_str().unwrap_or("");
        if first.value["apiVersion"].as_str().is_some_and(|version| version.starts_with("resource.k8s.io/")) {
            return Err(first.place.key("kind").unsupported(format!(
                "a {kind} needs dynamic resource allocation, which schedbench does not simulate"
            )));
        }
        Ok(match kind {
            "Node" => AnySource::Member(self.node_source(blueprint, None)?),
            "Pod" => {
                let namespace =
                    namespace.as_deref().ok_or_else(|| place.error("a Pod needs a `namespace`; add it to the op"))?;
                AnySource::Member(Source::Pods(self.pod_source(blueprint, namespace, PodExtras::default())?))
            }
            _ => {
                let namespace = namespace.clone().filter(|_| Object::is_namespaced(kind) != Some(false));
                let (sample, make) = objects::object_maker(blueprint, self.index, namespace)?;
                if !sample.is_read_by_scheduler() {
                    self.workload.warnings.raise(
                        "object-without-effect",
                        format!("objects of the kind {kind} have no effect on scheduling"),
                    );
                }
                AnySource::Object(make)
            }
        })
    }

    fn churn(&mut self, op: &file::Churn, place: &Place) -> Result<()> {
        let (count, stretch) = match (op.mode, op.number) {
            (None, _) => return Err(place.error("add a `mode`: create or recreate")),
            (Some(ChurnMode::Recreate), 0) => {
                return Err(place.key("number").error("the mode recreate needs a number above zero"));
            }
            (Some(ChurnMode::Recreate), number) => (None, Some(number)),
            (Some(ChurnMode::Create), number) => ((number > 0).then_some(number), None),
        };
        if op.template_paths.is_empty() {
            return Err(place.key("templatePaths").error("list at least one template"));
        }
        let namespace = Some(op.namespace.clone().unwrap_or_else(|| format!("namespace-{}", self.index)));
        let mut sources = Vec::new();
        for (at, path) in place.key("templatePaths").each(&op.template_paths) {
            let blueprint = Blueprint::Fixed(self.plain(path, at)?);
            sources.push(self.any_source(blueprint, &namespace, place)?);
        }
        let interval = if op.interval_milliseconds == 0 { 500 } else { op.interval_milliseconds };
        let pace = Pace::Even { per_second: 1000.0 / interval as f64, waits_first: true };
        self.workload
            .ops
            .push(Op::Run { task: Task { work: Work::Cycle { sources, stretch }, pace, count }, in_background: true });
        Ok(())
    }

    fn barrier(&mut self, op: file::Barrier, place: &Place) -> Result<()> {
        let namespaces = if op.namespaces.is_empty() { self.tallies.keys().cloned().collect() } else { op.namespaces };
        for namespace in namespaces {
            let fix = || choices(&namespace, self.tallies.keys().map(String::as_str));
            let unknown = || {
                place.key("namespaces").error(format!("the run does not know the namespace `{namespace}`; {}", fix()))
            };
            let tally = *self.tallies.get(&namespace).ok_or_else(unknown)?;
            let until = if op.stage_requirement == Some(Stage::Attempted) { Wait::Attempted } else { Wait::Bound };
            self.wait(&namespace, op.label_selector.clone(), until, tally, place);
            if until == Wait::Bound {
                self.tallies.shift_remove(&namespace);
            }
        }
        Ok(())
    }

    fn any_blueprint(&mut self, op: &file::AnyOp, place: &Place) -> Result<(Blueprint, u64)> {
        let count = self.count(op.count.unwrap_or(1), &op.count_param, MOST_NODES, place)?;
        let blueprint = self.blueprint(&op.template_path, &place.key("templatePath"), count, &op.template_params)?;
        let kind = blueprint.document(0)?.value["kind"].as_str().unwrap_or("").to_owned();
        match (Object::is_namespaced(&kind), &op.namespace) {
            (Some(true), None) => Err(place.error(format!("a {kind} needs a `namespace`; add it to the op"))),
            (Some(false), Some(_)) => {
                Err(place.key("namespace").error(format!("a {kind} has no namespace; remove it")))
            }
            (_, Some(_)) => self.namespace(&op.namespace, place).map(|_| (blueprint, count)),
            (_, None) => Ok((blueprint, count)),
        }
    }

    fn create_any(&mut self, op: &file::AnyOp, place: &Place) -> Result<()> {
        let (blueprint, count) = self.any_blueprint(op, place)?;
        let work = match self.any_source(blueprint, &op.namespace, place)? {
            AnySource::Member(source) => Work::Create(source),
            AnySource::Object(make) => Work::PutObjects(make),
        };
        self.workload.ops.push(Task::at_once(work, count));
        Ok(())
    }

    fn update_any(&mut self, op: &file::AnyOp, place: &Place) -> Result<()> {
        let (blueprint, count) = self.any_blueprint(op, place)?;
        let work = Work::Update(objects::update_maker(blueprint, op.namespace.clone())?);
        self.workload.ops.push(Op::Run {
            task: Task { work, pace: pace(op.update_per_second), count: Some(count) },
            in_background: false,
        });
        Ok(())
    }

    fn start_collecting(&mut self, op: file::StartCollecting, place: &Place) -> Result<()> {
        if self.collecting.is_some() {
            return Err(place.error("metrics are already being collected; stop that first"));
        } else if op.namespaces.is_empty() {
            return Err(place.error("list the `namespaces` to measure"));
        }
        let window = self.workload.open_window(if op.name.is_empty() { &op.namespaces[0] } else { &op.name });
        let groups = op.namespaces.iter().flat_map(|namespace| self.scope(namespace, Labels::new()).groups).collect();
        self.workload.ops.push(Op::MeasurePending(window, PodScope { groups, labels: op.label_selector.clone() }));
        self.collecting = Some(Collecting { window, namespaces: op.namespaces, labels: op.label_selector });
        Ok(())
    }

    fn stop_collecting(&mut self, place: &Place) -> Result<()> {
        let collecting = self
            .collecting
            .take()
            .ok_or_else(|| place.error("no metrics are being collected; add startCollectingMetrics first"))?;
        self.workload.ops.push(Op::CloseWindow(collecting.window));
        Ok(())
    }
}

impl Collecting {
    fn covers(&self, sample: &PodTemplate) -> bool {
        let metadata = &sample.pod.metadata;
        self.namespaces.contains(&metadata.namespace)
            && self.labels.iter().all(|(key, value)| metadata.labels.get(key) == Some(value))
    }
}

fn pace(per_second: u32) -> Pace {
    if per_second == 0 { Pace::AtOnce } else { Pace::Even { per_second: per_second.into(), waits_first: true } }
}
