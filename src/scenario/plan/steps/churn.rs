//! Lowers (translates) a `churn` step into ops, the instructions that a run executes. The step
//! replaces a group's oldest pods or nodes at even intervals, and each round is called a turn.

use super::lowering::Lowering;
use crate::base::limits::{MAX_NODES, MAX_PODS};
use crate::base::{Span, WarningCode};
use crate::input::{Place, Written};
use crate::k8s::Labels;
use crate::scenario::plan::op::{Members, Op, Pace, Task, WaitFor, Work};
use crate::scenario::plan::owner::ControllerKind;
use crate::scenario::plan::source::{PodSource, Source};
use crate::scenario::spec::ChurnSpec;

const MIN_INTERVAL: Span = Span::from_nanos(1000);

impl Lowering<'_> {
    pub(super) fn churn(&mut self, spec: &ChurnSpec, place: &Place) -> Option<()> {
        let interval = self
            .faults
            .at(&place.key("every"), check_interval(spec.every.as_ref()))?;
        let duration = spec.r#for.as_ref().map(Written::value).transpose();
        let duration = self.faults.at(&place.key("for"), duration)?;
        let turns = duration.map(|duration| duration.nanos() / interval.nanos());
        let count = spec.count.unwrap_or(1);
        self.faults.at(place, check_total(spec, turns, count))?;
        let source = self.churn_source(spec, turns, count, place)?;
        let pod_group = source.pod_group();

        let task = Task {
            work: Work::Replace { source, count },
            pace: Pace::Even {
                per_second: 1.0 / interval.seconds(),
                waits_first: true,
            },
            count: turns,
        };
        let in_background = spec.background || duration.is_none();
        self.workload.ops.push(Op::Run {
            task,
            in_background,
        });
        if turns == Some(0) {
            let message = format!("{place}: `for` is below `every`, so nothing is replaced");
            self.workload.warnings.raise(WarningCode::NoEffect, message);
        }
        if let Some(duration) = duration
            && !in_background
        {
            let after_last_turn = Span::from_nanos(duration.nanos() % interval.nanos());
            if after_last_turn > Span::ZERO {
                self.workload.ops.push(Op::Sleep(after_last_turn));
            }
            let has_own_window = spec.measure == Some(true) && !self.is_within_window_step;
            if let Some(group) = pod_group
                && has_own_window
            {
                self.add_wait(WaitFor::until_settled(vec![group], place));
            }
        }
        Some(())
    }

    /// Returns the source of the replacements, and for pods, adds them to the expected pods.
    fn churn_source(
        &mut self,
        spec: &ChurnSpec,
        turns: Option<u64>,
        count: u32,
        step: &Place,
    ) -> Option<Source> {
        let pods = spec.pods.as_deref();
        let nodes = spec.nodes.as_deref();
        if let Members::Nodes(..) = self.members(pods, nodes, &Labels::new(), step)? {
            self.expect_owned_pods();
            return Some(Source::Nodes(self.node_group(nodes?, step)?.clone()));
        }
        let name = pods?;
        let (group, generated) = self.generated_group(name, step)?;
        self.faults.require(
            generated.revision.controller() != Some(ControllerKind::DaemonSet),
            &step.key("pods"),
            "a DaemonSet has one pod on each node; churn its nodes, or use `rollingUpdate`",
        );
        let window = self.window_for(name, spec.measure);
        self.workload.expected_pods += turns.unwrap_or(0).saturating_mul(count.into());
        Some(Source::Pods(PodSource {
            group,
            window,
            make: generated.make.clone(),
        }))
    }
}

fn check_interval(every: Option<&Written<Span>>) -> Result<Span, String> {
    let interval = every.ok_or("add `every`, such as 1s")?.value()?;
    if interval < MIN_INTERVAL {
        return Err("use 1us or more".to_owned());
    }
    Ok(interval)
}

/// Checks how many members the step replaces in all. Of endless churn, only one turn is counted.
fn check_total(spec: &ChurnSpec, turns: Option<u64>, count: u32) -> Result<(), String> {
    let total = turns.unwrap_or(1).saturating_mul(count.max(1).into());
    let limit = if spec.nodes.is_some() && count > 0 {
        MAX_NODES
    } else {
        MAX_PODS
    };
    if total > limit {
        return Err(format!("this would replace {total}; the limit is {limit}"));
    }
    Ok(())
}
