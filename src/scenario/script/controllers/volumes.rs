//! Binds the PersistentVolumeClaims that do not wait for a pod, as Kubernetes' volume controller and
//! a provisioner do.

use super::interface::{Context, Controller};
use crate::base::{Moment, Result};
use crate::scenario::script::action::{Origin, Wake};

pub(super) struct VolumeController;

impl Controller for VolumeController {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        if context.world.volumes.has_news() {
            for object in context.world.volumes.bind_claims()? {
                context.world.put_object(object, &mut context.outbox);
            }
        }
        Ok(Wake::At(Moment::NEVER))
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}
