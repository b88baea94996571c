//! For how long a scheduler has shown nothing new. `settling` draws the conclusions.

use crate::base::Moment;

pub(super) struct Silence {
    /// The time of the latest acknowledgement, or of the latest event other than an extender call.
    pub last_event: Moment,
    /// The time of the latest of those that was no mere retry.
    pub last_progress: Moment,
    pub next_check: Moment,
    /// The scheduler's count of cycles at the first check after `last_progress`.
    pub cycles_after_progress: Option<u64>,
    /// Whether the scheduler has bound or rejected any pod.
    pub has_answered: bool,
}

impl Silence {
    pub fn new() -> Self {
        Self {
            last_event: Moment::START,
            last_progress: Moment::START,
            next_check: Moment::NEVER,
            cycles_after_progress: None,
            has_answered: false,
        }
    }
}
