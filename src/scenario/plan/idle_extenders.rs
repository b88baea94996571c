//! Warns of extenders, and settings of mock extenders, that can have no effect. Such a run would
//! make an extender seem to cost nothing.

use crate::base::{WarningCode, Warnings};
use crate::extender::Mock;
use crate::scheduler::config::ExtenderConfig;

pub(super) fn warn_of(extenders: &[ExtenderConfig], mocks: &[Mock], warnings: &mut Warnings) {
    for extender in extenders {
        // Even an extender that is never called can make the scheduler ignore a resource.
        let hides_a_resource = extender
            .managed_resources
            .iter()
            .any(|resource| resource.ignored_by_scheduler);
        if extender.verbs.is_empty() && !hides_a_resource {
            let problem = "has no verb, so it is never called; add one, such as `filterVerb`";
            warnings.raise(
                WarningCode::NoEffect,
                format!("{}: {problem}", extender.place),
            );
        }
    }
    for mock in mocks {
        for (field, problem) in &mock.ineffective_settings {
            let place = mock.config.place.key(*field);
            warnings.raise(WarningCode::NoEffect, format!("{place}: {problem}"));
        }
    }
}
