//! The PostFilter plugins, which run when no node is feasible.

use super::Cycle;
use crate::base::{PostFilterNote, Reason};
use crate::scheduler::framework::{Diagnosis, EnoughCandidates, Filters, PostFilter};
use crate::scheduler::preemption::{Nomination, PreemptionEvaluator, PreemptionResult};

impl Cycle<'_> {
    /// Runs the PostFilter plugins until one finds a node to preempt on. Returns the notes that
    /// they add to the pod's failure message, and what becomes of its nomination. There is no
    /// `diagnosis` after a PreFilter rejection.
    pub(super) fn post_filter(
        &mut self,
        filters: &mut Filters<'_>,
        diagnosis: Option<&Diagnosis>,
    ) -> (Vec<PostFilterNote>, Nomination) {
        let mut notes = Vec::new();
        let mut nomination = Nomination::Keep;
        if filters.steps.post_filter.is_empty() && self.rules.lack_of_post_filter_clears_nomination
        {
            nomination = Nomination::Clear;
        }
        let error = |text: Reason| (vec![PostFilterNote::Text(text)], Nomination::Keep);
        for step in &filters.steps.post_filter {
            let enough = match filters.post_filter(*step) {
                Err(message) => return error(message),
                Ok(None) => continue,
                Ok(Some(PostFilter::Unschedulable(reason))) => {
                    notes.push(PostFilterNote::Text(reason));
                    continue;
                }
                Ok(Some(PostFilter::Preempt(enough))) => enough,
            };
            match self.preempt(enough, filters, diagnosis) {
                PreemptionResult::Chosen(candidate) => {
                    return (Vec::new(), Nomination::Set(candidate));
                }
                PreemptionResult::Error(message) => {
                    return error(format!("preemption: {}", &*message).into());
                }
                PreemptionResult::NoCandidate(note, effect) => {
                    notes.push(note);
                    nomination = effect;
                }
            }
        }
        (notes, nomination)
    }

    fn preempt(
        &mut self,
        enough: EnoughCandidates,
        filters: &mut Filters<'_>,
        diagnosis: Option<&Diagnosis>,
    ) -> PreemptionResult {
        self.work.preemption_attempts += 1;
        let evaluator = PreemptionEvaluator {
            context: self.context,
            enough,
            nominated: self.nominated_slot(),
            favoured: self.favoured,
            now: self.now,
            random: &mut self.shared.random,
            extenders: self.extenders,
            work: self.work,
            trace: self.trace.as_deref_mut(),
        };
        evaluator.run(filters, diagnosis)
    }
}
