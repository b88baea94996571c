//! The ways in which a snapshot's pods can differ from those of its dump. Each becomes one warning
//! that says how many pods it concerns.
//!
//! A dump is the saved objects of a real cluster, such as the output of `kubectl get -o json`.

use indexmap::IndexMap;

use crate::base::{WarningCode, Warnings};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Caveat {
    UnknownNode,
    NotMoved,
    NotScheduled,
    DumpLacksClaims,
    CopiesLackClaims,
    DumpLacksOwners,
}

impl Caveat {
    fn code_and_text(self) -> (WarningCode, &'static str) {
        match self {
            Self::UnknownNode => (
                WarningCode::PodOnUnknownNode,
                "were passed over, because the dump lacks their nodes",
            ),
            Self::NotMoved => (
                WarningCode::PodNotMoved,
                "have a scheduler that is not among `schedulers`, or resource claims while the \
                 dump lacks deviceclasses, resourceslices or resourceclaims; they are never moved \
                 or copied, and go if their node does",
            ),
            Self::NotScheduled => (
                WarningCode::PodNotScheduled,
                "are pending with a scheduler that is not among `schedulers`, or with resource \
                 claims while the dump lacks deviceclasses, resourceslices or resourceclaims, and \
                 were passed over",
            ),
            Self::DumpLacksClaims => (
                WarningCode::DumpLacksClaims,
                "are scheduled without their volumes; add persistentvolumeclaims, \
                 persistentvolumes and storageclasses to the dump",
            ),
            Self::CopiesLackClaims => (
                WarningCode::CopiesLackClaims,
                "are copies of pods with volume claims, and have none",
            ),
            Self::DumpLacksOwners => (
                WarningCode::DumpLacksOwners,
                "are scheduled without default spreading; add replicasets, statefulsets and \
                 services to the dump",
            ),
        }
    }
}

/// How many pods each caveat concerns, in the order in which the caveats were first counted.
#[derive(Default)]
pub(super) struct Caveats(IndexMap<Caveat, usize>);

impl Caveats {
    /// Counts `pods` more. A count of zero still sets the caveat's position among the warnings.
    pub fn add(&mut self, caveat: Caveat, pods: usize) {
        *self.0.entry(caveat).or_default() += pods;
    }

    pub fn warn(&self, warnings: &mut Warnings) {
        for (caveat, &pods) in &self.0 {
            if pods > 0 {
                let (code, text) = caveat.code_and_text();
                warnings.raise(code, format!("{pods} of the snapshot's pods {text}"));
            }
        }
    }
}
