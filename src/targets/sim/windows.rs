//! Adds up what the scheduler did during a run's measured windows.

use std::time::Instant;

use crate::base::{Event, Span, WindowId, WorkCounts};

#[derive(Default)]
pub(super) struct Windows {
    open: Option<OpenWindow>,
    /// The work done in the windows that have closed.
    pub work: WorkCounts,
    /// How long extenders held up scheduling cycles while a window was open.
    pub extender_time: Span,
}

struct OpenWindow {
    id: WindowId,
    /// The run's work up to the opening of the window.
    work_before: WorkCounts,
    /// The wall time of the opening, from which the simulator's own speed is measured.
    opened_at: Instant,
}

impl Windows {
    pub fn open(&mut self, id: WindowId, work_so_far: WorkCounts) {
        self.open = Some(OpenWindow {
            id,
            work_before: work_so_far,
            opened_at: Instant::now(),
        });
    }

    pub fn open_id(&self) -> Option<WindowId> {
        self.open.as_ref().map(|window| window.id)
    }

    /// Counts time that was spent waiting for extenders, if a window is open.
    pub fn add_extender_time(&mut self, time: Span) {
        if self.open.is_some() {
            self.extender_time += time;
        }
    }

    /// Closes the open window, if there is one, and returns the event that reports it.
    pub fn close(&mut self, id: WindowId, work_so_far: WorkCounts) -> Option<Event> {
        let window = self.open.take()?;
        let work = work_so_far - window.work_before;
        self.work += work;
        Some(Event::WindowClosed {
            window: id,
            work: Some(Box::new(work)),
            simulator_time: Some(window.opened_at.elapsed()),
        })
    }
}
