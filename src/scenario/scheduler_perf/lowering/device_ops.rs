//! Lowers (translates) into schedbench's ops the scheduler_perf ops for dynamic resource
//! allocation.

use serde_json::json;

use super::state::Lowering;
use crate::base::Result;
use crate::base::limits::MAX_NODES;
use crate::input::Place;
use crate::k8s::api::MAX_DEVICES_PER_SLICE;
use crate::scenario::plan::{
    AllocateClaims, AnySource, ControllerSpec, DeviceModel, Op, PublishDevices, Task, Work,
};
use crate::scenario::scheduler_perf::blueprint::Blueprint;
use crate::scenario::scheduler_perf::file;

impl Lowering<'_> {
    /// Publishes the devices of upstream's test driver, which differ only in one attribute.
    pub(super) fn create_resource_driver(
        &mut self,
        op: &file::CreateResourceDriver,
        place: &Place,
    ) -> Result<()> {
        let nodes = glob::Pattern::new(&op.nodes).map_err(|error| {
            let problem = format!("{}; write a pattern like `node-*`", error.msg);
            place.key("nodes").error(problem)
        })?;
        let param = &op.max_claims_per_node_param;
        let count = self.count(
            op.max_claims_per_node,
            param,
            MAX_DEVICES_PER_SLICE as u64,
            place,
        )?;
        let device = |index| {
            json!({
                "name": format!("instance-{index}"),
                "attributes": {
                    "model": {"string": "A100"},
                    "family": {"string": "GPU"},
                    "driverVersion": {"version": "1.2.3"},
                    "dra.example.com/numa": {"int": index},
                },
                "capacity": {"memory": {"value": "1Gi"}},
            })
        };
        let devices = DeviceModel::new(&op.driver_name, (0..count).map(device).collect(), place)?;
        let publish = ControllerSpec::PublishDevices(PublishDevices { nodes, devices });
        self.workload.ops.push(Op::Start(publish));
        Ok(())
    }

    pub(super) fn create_resource_claims(&mut self, op: &file::AnyOp, place: &Place) -> Result<()> {
        let count = self.count(op.count.unwrap_or(0), &op.count_param, MAX_NODES, place)?;
        let Some(namespace) = &op.namespace else {
            return Err(place.error("a ResourceClaim needs a `namespace`; add it to the op"));
        };
        self.register_namespace(namespace, place)?;
        let path_place = place.key("templatePath");
        let blueprint = Blueprint::Fixed(self.read_manifest(&op.template_path, &path_place)?);
        let AnySource::Object(make) = self.any_source(blueprint, Some(namespace), place)? else {
            return Err(path_place.error("name a file that holds a ResourceClaim"));
        };
        self.workload
            .ops
            .push(Task::at_once(Work::PutObjects(make), count));
        Ok(())
    }

    pub(super) fn allocate_resource_claims(
        &mut self,
        op: file::AllocResourceClaims,
        place: &Place,
    ) {
        let allocate = AllocateClaims {
            namespace: op.namespace,
            place: place.clone(),
        };
        self.workload
            .ops
            .push(Op::Start(ControllerSpec::AllocateClaims(allocate)));
    }
}
