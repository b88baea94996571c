//! [`MockExtender`], the public builder of mock extenders. It fills in the same `MockSpec` that a
//! scenario file gives.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::spec::{
    MockSpec, OutageSpec, PreferSpec, RejectSpec, ResourceSpec, ScoreRule, VerbName,
};
use crate::distribution::Distribution;
use crate::extender::api::Extender;
use crate::input::ShortOrLong;

/// Makes a user's extender for one run, from that run's seed.
#[derive(Clone)]
pub(super) struct Factory(pub Arc<dyn Fn(u64) -> Box<dyn Extender> + Send + Sync>);

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Factory")
    }
}

/// A scheduler extender that schedbench simulates itself: in process, and on the simulation's
/// virtual clock. Settings are checked with the scenario that it is added to.
#[derive(Clone, Debug)]
#[must_use]
pub struct MockExtender {
    spec: MockSpec,
    pub(super) custom: Option<Factory>,
}

impl From<MockSpec> for MockExtender {
    fn from(spec: MockSpec) -> Self {
        Self { spec, custom: None }
    }
}

impl MockExtender {
    /// An extender with no verbs yet, which answers at once and never fails.
    pub fn new(name: impl Into<String>) -> Self {
        MockSpec {
            name: name.into(),
            ..MockSpec::default()
        }
        .into()
    }

    /// An extender whose decisions are your own. `factory` is called with a seed at the start of
    /// each run.
    ///
    /// Give it verbs as for any mock. Delays, failures, rejections and scores that you set apply on
    /// top of its own.
    pub fn custom<E: Extender + 'static>(
        name: impl Into<String>,
        factory: impl Fn(u64) -> E + Send + Sync + 'static,
    ) -> Self {
        Self {
            custom: Some(Factory(Arc::new(move |seed| Box::new(factory(seed))))),
            ..Self::new(name)
        }
    }

    pub(crate) fn spec(&self) -> &MockSpec {
        &self.spec
    }

    fn with(mut self, change: impl FnOnce(&mut MockSpec)) -> Self {
        change(&mut self.spec);
        self
    }

    /// Adds the filter verb.
    pub fn filter(self) -> Self {
        self.with(|spec| spec.verbs.push(VerbName::Filter))
    }

    /// Adds the prioritize verb. `weight` multiplies its scores, which are random unless set
    /// otherwise.
    pub fn prioritize(self, weight: u32) -> Self {
        self.with(|spec| {
            spec.verbs.push(VerbName::Prioritize);
            spec.weight = Some(weight.into());
        })
    }

    /// Adds the preempt verb.
    pub fn preempt(self) -> Self {
        self.with(|spec| spec.verbs.push(VerbName::Preempt))
    }

    /// Adds the bind verb.
    pub fn bind(self) -> Self {
        self.with(|spec| spec.verbs.push(VerbName::Bind))
    }

    /// Has the scheduler send the extender node names, not whole Node objects.
    pub fn node_cache_capable(self) -> Self {
        self.with(|spec| spec.node_cache_capable = true)
    }

    /// Lets the scheduler carry on without the extender when a call fails.
    pub fn ignorable(self) -> Self {
        self.with(|spec| spec.ignorable = true)
    }

    /// Sets the time limit of one call, which is 5 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|spec| spec.http_timeout = Some(timeout.into()))
    }

    /// Sets how long each call takes.
    pub fn delay(self, delay: impl Into<Distribution>) -> Self {
        self.with(|spec| spec.delay = Some(delay.into().into_durations()))
    }

    /// Makes a call take this much longer for each node in it.
    pub fn delay_per_node(self, delay: Duration) -> Self {
        self.with(|spec| spec.delay_per_node = Some(delay.into()))
    }

    /// Makes a simulated call take this much longer for each MiB of request and reply. Over HTTP,
    /// bytes take the time they really take.
    pub fn delay_per_mib(self, delay: Duration) -> Self {
        self.with(|spec| spec.delay_per_mebibyte = Some(delay.into()))
    }

    /// Makes the extender manage an extended resource. Only pods that request a managed resource
    /// then reach it. With `ignored_by_scheduler`, nodes need not list the resource.
    pub fn manages(self, resource: &str, ignored_by_scheduler: bool) -> Self {
        self.with_resource(resource, |managed| {
            managed.ignored_by_scheduler = ignored_by_scheduler
        })
    }

    /// Gives the whole cluster `amount` of a managed resource. A bind takes from it, deleting the
    /// pod gives it back, and the filter rejects every node for a pod that needs more than is left.
    pub fn pool(self, resource: &str, amount: u32) -> Self {
        self.with_resource(resource, |managed| managed.pool = Some(amount))
    }

    /// Like [`pool`](Self::pool), with `amount` on each node.
    pub fn pool_per_node(self, resource: &str, amount: u32) -> Self {
        self.with_resource(resource, |managed| managed.pool_per_node = Some(amount))
    }

    fn with_resource(mut self, name: &str, change: impl FnOnce(&mut ResourceSpec)) -> Self {
        let resources = &mut self.spec.managed_resources;
        let resource = match resources.iter().position(|resource| resource.name == name) {
            Some(index) => &mut resources[index],
            None => resources.push_mut(ResourceSpec {
                name: name.to_owned(),
                ..ResourceSpec::default()
            }),
        };
        change(resource);
        self
    }

    /// Rejects a share of the nodes, from 0 to 1, drawn once for each pod.
    pub fn reject_share(self, share: f64) -> Self {
        self.with_rejection(|reject| reject.share = share)
    }

    /// Rejects the nodes that have this label. If it is called again, a node must have all the
    /// labels.
    pub fn reject_label(self, key: &str, value: &str) -> Self {
        self.with_rejection(|reject| {
            reject.node_labels.insert(key.to_owned(), value.to_owned());
        })
    }

    /// Sets the reason given for rejected nodes. With `unresolvable`, preemption does not try them.
    pub fn reject_reason(self, reason: &str, unresolvable: bool) -> Self {
        self.with_rejection(|reject| {
            reject.reason = Some(reason.to_owned());
            reject.unresolvable = unresolvable;
        })
    }

    fn with_rejection(self, change: impl FnOnce(&mut RejectSpec)) -> Self {
        self.with(|spec| change(spec.reject.get_or_insert_default()))
    }

    /// Scores 10 on nodes with this label, and 0 on the others.
    pub fn prefer_label(self, key: &str, value: &str) -> Self {
        let node_labels = [(key.to_owned(), value.to_owned())].into();
        self.with(|spec| spec.scores = Some(ShortOrLong::Long(PreferSpec { node_labels })))
    }

    /// Scores higher where more of the [`pool_per_node`](Self::pool_per_node) is taken.
    pub fn prefer_packing(self) -> Self {
        self.with(|spec| spec.scores = Some(ShortOrLong::Short(ScoreRule::Pack)))
    }

    /// Scores higher where more of the [`pool_per_node`](Self::pool_per_node) is free.
    pub fn prefer_spreading(self) -> Self {
        self.with(|spec| spec.scores = Some(ShortOrLong::Short(ScoreRule::Spread)))
    }

    /// Sets the share of calls, from 0 to 1, that fail with status 500.
    pub fn error_rate(self, rate: f64) -> Self {
        self.with(|spec| spec.error_rate = rate)
    }

    /// Sets the share of calls, from 0 to 1, that get no answer.
    pub fn timeout_rate(self, rate: f64) -> Self {
        self.with(|spec| spec.timeout_rate = rate)
    }

    /// Between these times from the start of the run, every call fails at once with status 503.
    pub fn outage(self, from: Duration, until: Duration) -> Self {
        self.with(|spec| {
            spec.outage = Some(OutageSpec {
                from: from.into(),
                until: until.into(),
                hangs: false,
            })
        })
    }

    /// Like [`outage`](Self::outage), but calls get no answer.
    pub fn hang(self, from: Duration, until: Duration) -> Self {
        self.with(|spec| {
            spec.outage = Some(OutageSpec {
                from: from.into(),
                until: until.into(),
                hangs: true,
            })
        })
    }
}
