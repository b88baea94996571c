//! Checks each of a run's pods once the cluster has stored it, for problems that cannot be seen
//! before the run: changes by admission, and pods whose requests differ.

use std::cell::OnceCell;

use serde_json::Value;

use super::admission::AdmissionCheck;
use super::placement::requested_resources;
use crate::base::{Error, Result};
use crate::input::{Decoding, Place, decode_with};
use crate::k8s::ResourceList;
use crate::k8s::api::{Node, Pod};
use crate::targets::live::client::RawObject;

pub(crate) struct PodCheck {
    admission: AdmissionCheck,
    /// The error with which the run must stop if its pods differ in their requests, since
    /// DaemonSets' pods would then distort the nodes' scores. That cannot be ruled out before the
    /// run, because requests that are drawn at random show only during the run.
    mixed_sizes_fault: Option<Error>,
    /// The requests of the first pod that was checked.
    first_size: OnceCell<ResourceList>,
}

impl PodCheck {
    pub(super) fn new(planned_nodes: &[Node], mixed_sizes_fault: Option<Error>) -> Self {
        Self {
            admission: AdmissionCheck::new(planned_nodes),
            mixed_sizes_fault,
            first_size: OnceCell::new(),
        }
    }

    /// Compares a pod's manifest with the API server's answer to its creation. An error means that
    /// the run's result would be invalid.
    pub fn check(&self, manifest: &Value, answer: &RawObject) -> Result<()> {
        let sent: Pod = decode_with(
            manifest,
            &Place::described("a pod of the run"),
            Decoding::Lenient,
        )?
        .value;
        let stored: Pod = answer
            .decode()
            .map_err(|error| Error::run(format!("cannot read a stored pod: {error}")))?;
        self.admission.compare(&sent, &stored)?;
        if let Some(fault) = &self.mixed_sizes_fault {
            let size = requested_resources(&stored);
            if *self.first_size.get_or_init(|| size.clone()) != size {
                return Err(fault.clone());
            }
        }
        Ok(())
    }
}
