//! Remembers the message in each rejected pod's status. kube-scheduler patches a status only to
//! change it, and a patch both takes a request and can requeue the pod.

use rustc_hash::FxHashMap;

use crate::base::{Failure, Fingerprint, PodId};

pub(super) enum Messages {
    /// A patch makes no difference without extenders or a rate limit, so the messages, which are
    /// slow to print, are not kept.
    Ignored,
    Kept(FxHashMap<PodId, Fingerprint>),
}

impl Messages {
    /// Stores a pod's message, and returns whether it may differ from the one before.
    pub fn replace(&mut self, pod: PodId, failure: &Failure) -> bool {
        let Self::Kept(messages) = self else {
            return true;
        };
        let message = Fingerprint::of(&failure.to_string());
        messages.insert(pod, message) != Some(message)
    }

    #[inline]
    pub fn forget(&mut self, pod: PodId) {
        if let Self::Kept(messages) = self {
            messages.remove(&pod);
        }
    }
}
