//! Checks a mock extender's settings, and turns them into a [`Mock`] that can run. Every fault is
//! reported, each with the field that it is in.

use super::pool::Pool;
use super::rules::{Failures, Outage, Rejection, Rules, Scores};
use super::spec::{MockSpec, RejectSpec, ScoreRule, VerbName};
use super::{Mock, MockExtender};
use crate::base::{Span, Verb};
use crate::distribution::Sampler;
use crate::extender::api::Verdict;
use crate::input::{Faults, Place, ShortOrLong, Written};
use crate::k8s::names::{check_label_key, check_label_value, check_short_name};
use crate::k8s::{LabelSelector, Labels};
use crate::scheduler::config::{ExtenderConfig, ManagedResource, TlsConfig};

/// The longest name of a mock, which is that of a DNS label.
const MAX_NAME_LENGTH: usize = 63;

impl MockExtender {
    /// Returns the checked mock, or adds to `faults`. The rules that concern several extenders
    /// together are left to `check_extenders`.
    pub(crate) fn resolve(&self, place: &Place, faults: &mut Faults) -> Option<Mock> {
        let mut check = SpecChecker {
            spec: self.spec(),
            place,
            faults: Faults::default(),
        };
        // A user's own extender gives the scores, so the mock adds none unless it is told to.
        let default_scores = if self.custom.is_some() {
            ScoreRule::Zero
        } else {
            ScoreRule::Random
        };
        let mock = Mock {
            config: check.config(),
            rules: check.rules(default_scores),
            delay_per_mebibyte: check.duration("delayPerMiB", &self.spec().delay_per_mebibyte),
            ineffective_settings: ineffective_settings(self.spec()),
            custom: self.custom.clone(),
        };
        faults.ok_or_record(check.faults.finish_with(Ok(mock)))
    }
}

/// Returns the fields that are valid but can have no effect, each with the reason.
fn ineffective_settings(spec: &MockSpec) -> Vec<(&'static str, &'static str)> {
    let mut idle = Vec::new();
    if let Some(reject) = &spec.reject
        && reject.share == 0.0
        && reject.node_labels.is_empty()
    {
        let why = "with a `share` of 0 and no `nodeLabels`, it rejects no node";
        idle.push(("reject", why));
    }
    let has_failures = spec.error_rate > 0.0 || spec.timeout_rate > 0.0 || spec.outage.is_some();
    if has_failures && spec.failing_verbs.as_ref().is_some_and(Vec::is_empty) {
        let why = "no call can fail; list a verb, or leave this out";
        idle.push(("failingVerbs", why));
    }
    idle
}

/// Converts the parts of one spec. A method that finds a fault records it and carries on with a
/// placeholder value, so that later faults are found too.
struct SpecChecker<'a> {
    spec: &'a MockSpec,
    place: &'a Place,
    faults: Faults,
}

impl SpecChecker<'_> {
    fn has(&self, verb: VerbName) -> bool {
        self.spec.verbs.contains(&verb)
    }

    /// Reports the error message `fix` at the field `key` unless `condition` is true.
    fn require(&mut self, condition: bool, key: &'static str, fix: &str) {
        self.faults.require(condition, &self.place.key(key), fix);
    }

    fn duration(&mut self, key: &'static str, written: &Option<Written<Span>>) -> Option<Span> {
        self.faults
            .at(&self.place.key(key), written.as_ref()?.value())
    }

    fn share(&mut self, place: &Place, share: f64) -> f64 {
        let fix =
            format_args!("{share} is not a share; give a number from 0 to 1, such as 0.05 for 5%");
        self.faults
            .require((0.0..=1.0).contains(&share), place, fix);
        share
    }

    fn selector(&mut self, place: &Place, labels: &Labels) -> LabelSelector {
        for (key, value) in labels {
            self.faults.at(
                &place.key("nodeLabels"),
                check_label_key(key).and(check_label_value(value)),
            );
        }
        LabelSelector::of(labels.clone())
    }

    fn config(&mut self) -> ExtenderConfig {
        let spec = self.spec;
        self.faults.at(
            &self.place.key("name"),
            check_short_name(&spec.name, MAX_NAME_LENGTH),
        );
        self.require(
            !spec.verbs.is_empty(),
            "verbs",
            "give at least one of filter, prioritize, preempt and bind",
        );
        let is_weight_used = spec.weight.is_none() || self.has(VerbName::Prioritize);
        self.require(
            is_weight_used,
            "weight",
            "a weight has no effect without the verb `prioritize`; add that",
        );
        let timeout = self
            .duration("httpTimeout", &spec.http_timeout)
            .filter(|timeout| *timeout > Span::ZERO);
        let verbs = Verb::ALL
            .into_iter()
            .filter(|verb| spec.verbs.iter().any(|name| Verb::from(*name) == *verb));
        let managed_resources = spec
            .managed_resources
            .iter()
            .map(|resource| ManagedResource {
                name: resource.name.clone(),
                ignored_by_scheduler: resource.ignored_by_scheduler,
            });
        ExtenderConfig {
            name: spec.name.clone(),
            verbs: verbs.map(|verb| (verb, verb.name().to_owned())).collect(),
            weight: spec.weight.unwrap_or(1),
            timeout: timeout.unwrap_or(ExtenderConfig::DEFAULT_TIMEOUT),
            node_cache_capable: spec.node_cache_capable,
            ignorable: spec.ignorable,
            managed_resources: managed_resources.collect(),
            enable_https: false,
            tls: TlsConfig::default(),
            place: self.place.clone(),
        }
    }

    fn rules(&mut self, default_scores: ScoreRule) -> Rules {
        let spec = self.spec;
        let delay_place = self.place.key("delay");
        Rules {
            call_times: None,
            delay: spec
                .delay
                .as_ref()
                .and_then(|delay| Sampler::for_duration(delay, &delay_place, &mut self.faults)),
            delay_per_node: self
                .duration("delayPerNode", &spec.delay_per_node)
                .unwrap_or_default(),
            rejection: spec.reject.as_ref().map(|reject| self.rejection(reject)),
            scores: self.scores(default_scores),
            pools: self.pools(),
            failures: self.failures(),
        }
    }

    fn rejection(&mut self, reject: &RejectSpec) -> Rejection {
        let place = self.place.key("reject");
        let has_rejecting_verb = self.has(VerbName::Filter) || self.has(VerbName::Preempt);
        self.require(
            has_rejecting_verb,
            "reject",
            "rejecting has no effect without the verb `filter` or `preempt`; add one",
        );
        let selector = self.selector(&place, &reject.node_labels);
        let reason = reject
            .reason
            .clone()
            .unwrap_or_else(|| format!("node(s) were rejected by {}", self.spec.name));
        let verdict = if reject.unresolvable {
            Verdict::RejectUnresolvable(reason.into())
        } else {
            Verdict::Reject(reason.into())
        };
        Rejection {
            share: self.share(&place.key("share"), reject.share),
            selector: (!selector.is_empty()).then_some(selector),
            verdict,
        }
    }

    fn scores(&mut self, default_scores: ScoreRule) -> Scores {
        let Some(scores) = &self.spec.scores else {
            return Scores::Rule(default_scores);
        };
        let fix = "scores have no effect without the verb `prioritize`; add that";
        self.require(self.has(VerbName::Prioritize), "scores", fix);
        match scores {
            ShortOrLong::Long(prefer) => {
                Scores::Prefer(self.selector(&self.place.key("scores"), &prefer.node_labels))
            }
            ShortOrLong::Short(rule) => {
                let has_pool = self
                    .spec
                    .managed_resources
                    .iter()
                    .any(|resource| resource.pool_per_node.is_some());
                let needs_pool = matches!(rule, ScoreRule::Pack | ScoreRule::Spread);
                self.require(
                    has_pool || !needs_pool,
                    "scores",
                    "give a managed resource a `poolPerNode` to score by",
                );
                Scores::Rule(*rule)
            }
        }
    }

    fn pools(&mut self) -> Vec<Pool> {
        let mut pools = Vec::new();
        for resource in &self.spec.managed_resources {
            if resource.pool.is_some() || resource.pool_per_node.is_some() {
                pools.push(Pool::new(
                    &resource.name,
                    resource.pool,
                    resource.pool_per_node,
                ));
            }
        }
        let has_pool_verbs =
            pools.is_empty() || (self.has(VerbName::Filter) && self.has(VerbName::Bind));
        self.require(
            has_pool_verbs,
            "verbs",
            "a pool is checked by `filter` and taken by `bind`; give both verbs",
        );
        pools
    }

    fn failures(&mut self) -> Failures {
        let spec = self.spec;
        let verbs = spec.failing_verbs.as_ref().unwrap_or(&spec.verbs);
        let are_known = verbs.iter().all(|verb| self.has(*verb));
        self.require(
            are_known,
            "failingVerbs",
            "list only verbs that are in `verbs`",
        );
        let error_rate = self.share(&self.place.key("errorRate"), spec.error_rate);
        let timeout_rate = self.share(&self.place.key("timeoutRate"), spec.timeout_rate);
        // A rate above 1 has been reported on its own already.
        let is_too_much = error_rate.max(timeout_rate) <= 1.0 && error_rate + timeout_rate > 1.0;
        self.require(
            !is_too_much,
            "timeoutRate",
            "with `errorRate` this is more than all calls; lower one of them",
        );
        Failures {
            verbs: verbs.iter().map(|verb| (*verb).into()).collect(),
            error_rate,
            timeout_rate,
            outage: self.outage(),
        }
    }

    fn outage(&mut self) -> Option<Outage> {
        let outage = self.spec.outage.as_ref()?;
        let place = self.place.key("outage");
        let from = self.faults.at(&place.key("from"), outage.from.value());
        let until = self.faults.at(&place.key("until"), outage.until.value());
        let during = from?..until?;
        self.faults.require(
            !during.is_empty(),
            &place.key("until"),
            "give a time after `from`",
        );
        Some(Outage {
            during,
            hangs: outage.hangs,
        })
    }
}
