//! Reads and checks the description of a scheduler: how to start it, what it needs installed, and
//! how it groups pods. Three descriptions are built in, and a user can write others.

mod grouping;
pub(super) mod placeholders;
pub(super) mod spec;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use self::grouping::{Grouping, PodGroup};
use self::spec::{CommandSpec, DescriptionSpec, KubeSchedulerSpec};
use crate::base::{Error, Result, Span};
use crate::input::{Document, Faults, Place, Source, choices, decode};
use crate::k8s::manifests_in;
use crate::results::live::{COMPANION_PREFIX, KUBE_SCHEDULER};
use crate::scenario::GangSupport;

const API_VERSION: &str = "schedbench/v1";
const KIND: &str = "Scheduler";
const BUILT_IN: [(&str, &str); 3] = [
    (KUBE_SCHEDULER, include_str!("kube-scheduler.yaml")),
    ("coscheduling", include_str!("coscheduling.yaml")),
    ("volcano", include_str!("volcano.yaml")),
];
const COMMAND_PLACEHOLDERS: [&str; 7] = [
    "kubeconfig",
    "schedulerName",
    "period",
    "address",
    "port",
    "folder",
    "scratch",
];
/// The other programs of a run, whose logs and figures go by these names.
const TAKEN_NAMES: [&str; 3] = ["schedbench", "kube-apiserver", "etcd"];
const MAX_NAME_LENGTH: usize = 63;
const MAX_PERIOD: Span = Span::from_secs(60);

#[derive(Clone, Debug)]
pub(crate) struct Description {
    /// The scheduler's name in results.
    pub name: String,
    /// The program to run unless the user names one.
    pub program: Option<String>,
    /// The absolute path of the description's folder.
    pub folder: PathBuf,
    /// The `schedulerName` of the pods that it takes.
    pub scheduler_name: Option<String>,
    /// How often it looks at the pending pods. This is zero for one that reacts to each at once.
    pub period: Span,
    pub interface: Interface,
    pub grouping: Option<Grouping>,
    /// The objects that must exist before it starts.
    pub install: Vec<Value>,
}

/// How a scheduler is started and measured.
#[derive(Clone, Debug)]
pub(crate) enum Interface {
    KubeScheduler(KubeSchedulerSpec),
    Command(Box<CommandSpec>),
}

impl Default for Description {
    fn default() -> Self {
        Self::named(KUBE_SCHEDULER).expect("a test reads every built-in description")
    }
}

impl Description {
    /// Returns the built-in description of this name, or else the one in the file at this path.
    pub fn named(kind: &str) -> Result<Self> {
        if let Some((name, text)) = BUILT_IN.iter().find(|(name, _)| *name == kind) {
            return Self::parse(&Source::new(format!("{name}.yaml"), *text), PathBuf::new());
        }
        let path = Path::new(kind);
        if !path.is_file() {
            let fix = choices(kind, BUILT_IN.map(|(name, _)| name));
            return Err(Error::input(format!(
                "--scheduler: `{kind}` is neither a scheduler that schedbench knows nor a file that \
                 describes one; {fix}"
            )));
        }
        let mut folder = std::path::absolute(path)
            .map_err(|error| Error::input(format!("--scheduler: cannot find {kind}: {error}")))?;
        folder.pop();
        let source = Source::read(path).map_err(|error| {
            Error::input(format!(
                "{error}. If it is the scheduler's program, write --scheduler KIND={kind}"
            ))
        })?;
        Self::parse(&source, folder)
    }

    fn parse(source: &Arc<Source>, folder: PathBuf) -> Result<Self> {
        let Document { value, place } = source.document("the description of a scheduler")?;
        if value["kind"] != KIND {
            return Err(place.error(format!(
                "this does not describe a scheduler; begin it with `apiVersion: {API_VERSION}` and \
                 `kind: {KIND}`. A KubeSchedulerConfiguration goes to --scheduler-config"
            )));
        }
        let spec: DescriptionSpec = decode(&value, &place)?;
        let mut faults = Faults::default();
        faults.require(
            spec.api_version == API_VERSION,
            &place.key("apiVersion"),
            format_args!(
                "this schedbench reads a {} of {API_VERSION} only",
                spec.kind
            ),
        );
        check_name(&spec.name, &place.key("name"), &mut faults);
        let period = spec
            .period
            .as_ref()
            .and_then(|period| faults.at(&place.key("period"), period.value()));
        let period = period.unwrap_or_default();
        faults.require(
            period <= MAX_PERIOD,
            &place.key("period"),
            format_args!("use at most {MAX_PERIOD}"),
        );
        let interface = match (spec.kube_scheduler, spec.command) {
            (Some(kube_scheduler), None) => Ok(Interface::KubeScheduler(kube_scheduler)),
            (None, Some(command)) => {
                check_command(&command, period, &place.key("command"), &mut faults);
                faults.require(
                    spec.name != KUBE_SCHEDULER,
                    &place.key("name"),
                    "results would take this scheduler for kube-scheduler; choose another name",
                );
                faults.require(
                    spec.scheduler_name.is_some(),
                    &place,
                    "add `schedulerName`, the name by which a pod asks for this scheduler",
                );
                Ok(Interface::Command(Box::new(command)))
            }
            _ => Err(place.error(
                "give either `command`, or `kubeScheduler: {}` for a build of kube-scheduler",
            )),
        };
        let grouping = spec
            .gangs
            .map(|gangs| Grouping::checked(gangs, &place.key("gangs"), &mut faults));
        for (place, object) in place.key("install").each(&spec.install) {
            check_object(object, &place, &mut faults);
        }
        Ok(Self {
            name: spec.name,
            program: spec.program,
            folder,
            scheduler_name: spec.scheduler_name,
            period,
            interface: faults.finish_with(interface)?,
            grouping,
            install: spec.install,
        })
    }

    /// Whether it has kube-scheduler's flags, config and metrics.
    pub fn is_kube_scheduler(&self) -> bool {
        matches!(self.interface, Interface::KubeScheduler(_))
    }

    pub fn allocates_claims(&self) -> bool {
        match &self.interface {
            Interface::KubeScheduler(_) => true,
            Interface::Command(command) => command.allocates_claims,
        }
    }

    pub fn gang_support(&self) -> GangSupport<'_> {
        if self.grouping.is_some() {
            GangSupport::Own
        } else if self.is_kube_scheduler() {
            GangSupport::OfRelease
        } else {
            GangSupport::None(&self.name)
        }
    }
}

/// Reads the objects of a file that `--install` names.
pub(crate) fn objects_to_install(path: &Path) -> Result<Vec<Value>> {
    let source = Source::read(path)?;
    let documents = manifests_in(source.documents()?);
    let mut faults = Faults::default();
    faults.require(
        !documents.is_empty(),
        &source.place(),
        "is empty; it should hold Kubernetes objects",
    );
    for Document { value, place } in &documents {
        check_object(value, place, &mut faults);
    }
    faults.finish_with(Ok(documents
        .into_iter()
        .map(|document| document.value)
        .collect()))
}

fn check_object(object: &Value, place: &Place, faults: &mut Faults) {
    let identity = [
        &object["apiVersion"],
        &object["kind"],
        &object["metadata"]["name"],
    ];
    faults.require(
        identity.into_iter().all(Value::is_string),
        place,
        "give the object an `apiVersion`, a `kind` and a `metadata.name`",
    );
    // The run would know nothing of their capacity or their requests.
    faults.require(
        object["apiVersion"] != "v1" || (object["kind"] != "Pod" && object["kind"] != "Node"),
        place,
        "pods and nodes are not installed; make them with a `create` step of the scenario",
    );
}

/// The name becomes that of a log file, and a part of the names of metrics.
fn check_name(name: &str, place: &Place, faults: &mut Faults) {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    faults.require(
        (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_allowed),
        place,
        format_args!("use 1 to {MAX_NAME_LENGTH} letters, digits and hyphens"),
    );
    faults.require(
        !TAKEN_NAMES.contains(&name) && !name.starts_with(COMPANION_PREFIX),
        place,
        "another program of a run has this name; choose a different one",
    );
}

fn check_command(command: &CommandSpec, period: Span, place: &Place, faults: &mut Faults) {
    let texts = json!({"arguments": command.arguments, "environment": command.environment});
    placeholders::check(&texts, &COMMAND_PLACEHOLDERS, place, faults);
    faults.require(
        period > Span::ZERO || !placeholders::is_used("period", &texts),
        place,
        "this uses ${period}, so give the scheduler a `period`, such as 1s",
    );
    let ready = &command.ready;
    faults.require(
        ready.path.is_some() || !ready.contains.is_empty(),
        &place.key("ready"),
        "give the `path` of a page that answers once the scheduler is ready, or a text that its \
         log then `contains`",
    );
    let has_port = ["address", "port"]
        .iter()
        .any(|name| placeholders::is_used(name, &texts));
    let metrics_path = command.metrics.as_ref().map(|metrics| &metrics.path);
    for (field, path) in [("ready", ready.path.as_ref()), ("metrics", metrics_path)] {
        let Some(path) = path else { continue };
        let place = place.key(field).key("path");
        faults.require(
            path.starts_with('/') && path.parse::<hyper::Uri>().is_ok(),
            &place,
            "write a path such as /metrics",
        );
        faults.require(
            has_port,
            &place,
            "tell the scheduler where to serve this, with ${address} in an argument",
        );
    }
    if let Some(phases) = command
        .metrics
        .as_ref()
        .and_then(|metrics| metrics.phases.as_ref())
    {
        let place = place.key("metrics").key("phases").key("unit");
        let unit = faults.at(&place, phases.unit.value());
        faults.require(
            unit != Some(Span::ZERO),
            &place,
            "give the metric's unit, such as 1ms",
        );
    }
}
