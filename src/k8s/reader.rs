//! Reads one manifest as one or more API types, and collects its errors and unknown fields.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;

use crate::base::Result;
use crate::input::{Decoding, Document, Faults, Segment, decode_past_faults};

pub(crate) struct Reader<'a> {
    pub document: Document,
    pub mode: Decoding,
    /// The fields that lenient decoding has ignored, each as a path such as `Pod.spec.foo`.
    pub unknown_fields: &'a mut BTreeSet<String>,
    pub faults: &'a mut Faults,
}

impl Reader<'_> {
    /// Decodes the manifest as a `T`. An invalid field is recorded in `faults` and left out, so
    /// this fails only if nothing can be read.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<T> {
        let decoded = decode_past_faults::<T>(
            &self.document.value,
            &self.document.place,
            self.mode,
            self.faults,
        )?;
        decoded.fix_field_case(&mut self.document.value);
        for path in &decoded.unknown {
            let mut names = vec![self.document.value["kind"].as_str().unwrap_or("")];
            for segment in path {
                if let Segment::Key(key) = segment {
                    names.push(key);
                }
            }
            self.unknown_fields.insert(names.join("."));
        }
        Ok(decoded.value)
    }
}
