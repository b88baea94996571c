//! Ends a run in which a trace's `speed` has changed how long a pod waited. That is so once a
//! rejected pod is bound after one of the trace's has gone, whose lifetime `speed` divided.

use rustc_hash::FxHashMap;

use super::interface::{Context, Controller};
use crate::base::{Event, GroupId, Moment, PodId, Result};
use crate::input::Place;
use crate::scenario::plan::Workload;
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::World;

pub(super) struct ScaledWaits {
    /// The place of the `speed` that applies to each group.
    speeds: FxHashMap<GroupId, Place>,
    first_rejections: FxHashMap<PodId, Moment>,
    /// When each bound pod of those groups will finish.
    ends: FxHashMap<PodId, (Moment, GroupId)>,
    latest_end: Option<(Moment, GroupId)>,
    /// The group whose `speed` has changed a wait.
    culprit: Option<GroupId>,
}

impl ScaledWaits {
    pub fn new(workload: &Workload) -> Self {
        Self {
            speeds: workload.sped_up_groups.iter().cloned().collect(),
            first_rejections: FxHashMap::default(),
            ends: FxHashMap::default(),
            latest_end: None,
            culprit: None,
        }
    }
}

impl Controller for ScaledWaits {
    fn poll(&mut self, _context: &mut Context<'_>) -> Result<Wake> {
        match self.culprit {
            None => Ok(Wake::At(Moment::NEVER)),
            Some(group) => Err(self.speeds[&group].error(
                "a pod waited for others to finish, and `speed` divides such waits too; remove \
                 `speed`, which a simulated run does not need, or add `scaleWaits: true`",
            )),
        }
    }

    fn observe(&mut self, now: Moment, event: &Event, world: &mut World) {
        match *event {
            Event::Rejected { pod, .. } => {
                self.first_rejections.entry(pod).or_insert(now);
            }
            Event::Deleted { pod } => {
                self.first_rejections.remove(&pod);
                if let Some((due, group)) = self.ends.remove(&pod)
                    && now >= due
                {
                    self.latest_end = Some((now, group));
                }
                // A job's pods have no lifetime of their own, and end with the job.
                if let Some(known) = world.pods.get(pod)
                    && world.groups[known.group.index()].has_jobs
                    && self.speeds.contains_key(&known.group)
                {
                    self.latest_end = Some((now, known.group));
                }
            }
            Event::Bound { pod, .. } => {
                if let Some(known) = world.pods.get(pod)
                    && let Some(lifetime) = known.lifetime()
                    && self.speeds.contains_key(&known.group)
                {
                    self.ends.insert(pod, (now + lifetime, known.group));
                }
                if let Some(rejected) = self.first_rejections.remove(&pod)
                    && let Some((ended, group)) = self.latest_end
                    && ended >= rejected
                {
                    self.culprit = Some(group);
                }
            }
            _ => {}
        }
    }
}
