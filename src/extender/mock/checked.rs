//! [`Mock`], a mock extender whose settings have been checked, so that it can be started.

use super::behaviour::Behaviour;
use super::builder::Factory;
use super::rules::Rules;
use crate::base::{Seed, Span};
use crate::extender::api::Extender;
use crate::scheduler::config::ExtenderConfig;

/// A checked [`MockExtender`](super::MockExtender).
#[derive(Clone, Debug)]
pub(crate) struct Mock {
    /// What the scheduler knows of the mock, as if a scheduler config had listed it.
    pub config: ExtenderConfig,
    pub(super) rules: Rules,
    pub(super) delay_per_mebibyte: Option<Span>,
    /// The fields that can have no effect, each with the reason.
    pub ineffective_settings: Vec<(&'static str, &'static str)>,
    pub(super) custom: Option<Factory>,
}

impl Mock {
    /// Makes all copies that are made from now on fail the same calls during an outage.
    #[cfg(feature = "cli")]
    pub fn share_call_times(&mut self) {
        self.rules.call_times = Some(Default::default());
    }

    /// Whether the mock's own delay covers the bytes of its calls, so that a cost model must not
    /// charge for them again.
    pub fn has_payload_delay(&self) -> bool {
        self.delay_per_mebibyte.is_some()
    }

    /// Whether the mock runs a library user's own code.
    pub fn is_custom(&self) -> bool {
        self.custom.is_some()
    }

    /// Returns the mock in its starting state.
    pub fn instantiate(&self, seed: Seed) -> Box<dyn Extender> {
        let seed = seed.named("extender").named(&self.config.name);
        let custom = self.custom.as_ref().map(|factory| factory.0(seed.0));
        Box::new(Behaviour::new(self.rules.clone(), custom, seed))
    }
}
