//! The four volume plugins, and the record of volumes and claims that they share.

mod binding;
mod claims;
mod limits;
mod restrictions;
mod storage;
mod volume_index;
mod zone;

pub(super) use binding::VolumeBinding;
pub(super) use limits::VolumeLimits;
pub(super) use restrictions::VolumeRestrictions;
pub(super) use zone::VolumeZone;
