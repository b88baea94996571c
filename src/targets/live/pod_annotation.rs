//! The annotation that ties a pod in the API to its [`PodId`] in the run. A name would not do,
//! because a scenario may use a name again.

use crate::base::PodId;

pub(super) const POD_ANNOTATION: &str = "schedbench/pod";

pub(super) fn encode(id: PodId) -> String {
    format!("{}.{}", id.serial, id.slot)
}

pub(super) fn decode(annotation: &str) -> Option<PodId> {
    let (serial, slot) = annotation.split_once('.')?;
    Some(PodId {
        serial: serial.parse().ok()?,
        slot: slot.parse().ok()?,
    })
}
