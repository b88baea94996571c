//! Lowers (translates) a `nodes` step into ops, the instructions that a run executes.

use super::lowering::Lowering;
use crate::base::limits::MAX_NODES;
use crate::input::Place;
use crate::scenario::plan::nodes::plan_nodes;
use crate::scenario::plan::op::{Op, Task, Work};
use crate::scenario::plan::owner::ControllerKind;
use crate::scenario::plan::source::Source;
use crate::scenario::spec::NodesSpec;

impl Lowering<'_> {
    pub(super) fn nodes(&mut self, spec: &NodesSpec, place: &Place) -> Option<()> {
        self.declare_node_group(&spec.name, place)?;
        let mut template = None;
        if let Some(value) = &spec.template {
            let document =
                self.workload
                    .inline_or_file(self.folder, value, place.key("template"), "a Node");
            template = Some(self.faults.ok_or_record(document)?);
        }
        // An invalid count or arrival causes a return only after the nodes have been checked too,
        // so that all errors are reported together.
        let count = self.count(spec.count, MAX_NODES, place);
        let pace = self.arrival_pace(spec.arrival.as_ref(), place);
        let nodes = plan_nodes(spec, template, count.unwrap_or(0), place, self.faults)?;
        // One example node of each kind is kept, for the checks that are made before the run.
        self.workload.sample_nodes.extend(nodes.samples);
        let mut classes = nodes.classes;
        // A class of that name from an earlier step may say more, as of an extended resource.
        classes.retain(|class| !self.applied_objects.contains_key(&class.key));
        self.put_objects(classes);
        let source = self.define_node_group(&spec.name, nodes.make);
        let mut owners = self.workload.owners.iter();
        if owners.any(|owner| owner.controller() == ControllerKind::DaemonSet) {
            self.expect_owned_pods();
        }
        let task = Task {
            work: Work::Create(Source::Nodes(source)),
            pace: pace?,
            count: Some(count?),
        };
        self.workload.ops.push(Op::Run {
            task,
            in_background: spec.background,
        });
        Some(())
    }
}
