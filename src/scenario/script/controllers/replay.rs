//! Creates the pods of a trace or a snapshot, each at the time that its timetable gives it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::interface::{Context, Controller};
use crate::base::{GroupId, Moment, Result, Span, WindowId};
use crate::k8s::TemplateId;
use crate::scenario::plan::{NewPod, Timetable};
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::Creation;

pub(super) struct ReplayController<'a> {
    group: GroupId,
    /// The groups of the pods that do not go into `group` itself, by their templates.
    parts: &'a FxHashMap<TemplateId, GroupId>,
    window: Option<WindowId>,
    started: Moment,
    /// The pods that are yet to be created, each with its time from the start.
    remaining: VecDeque<(Span, NewPod)>,
    created: u64,
}

impl<'a> ReplayController<'a> {
    pub fn start(
        timetable: &Timetable,
        group: GroupId,
        parts: &'a FxHashMap<TemplateId, GroupId>,
        window: Option<WindowId>,
        context: &Context<'_>,
    ) -> Result<Self> {
        let world = &*context.world;
        let total_allocatable = |resource: &str| world.nodes.total_allocatable(resource);
        let pods = timetable(world.pods.group_seed(group), &total_allocatable)?;
        Ok(Self {
            group,
            parts,
            window,
            started: context.now,
            remaining: pods.into(),
            created: 0,
        })
    }
}

impl Controller for ReplayController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some((offset, _)) = self.remaining.front() {
            let due = self.started + *offset;
            if due > context.now || context.outbox.is_full() {
                return Ok(Wake::At(due));
            }
            let world = &mut *context.world;
            if self.created == 0 {
                // The pods already have ordinals (sequence numbers in their group). Reserving them
                // keeps the pods' owners from giving the same ones to further pods.
                for (_, pod) in &self.remaining {
                    world.pods.reserve_ordinal(self.group, pod.instance.ordinal);
                }
            }
            if let Some((_, pod)) = self.remaining.pop_front() {
                let creation = Creation::new(self.created, due);
                let group = *self
                    .parts
                    .get(&pod.instance.template.id)
                    .unwrap_or(&self.group);
                world.add_pod(pod, group, self.window, creation, &mut context.outbox)?;
                self.created += 1;
            }
        }
        Ok(Wake::Finished)
    }

    fn creates_pods_in(&self) -> Option<GroupId> {
        Some(self.group)
    }
}
