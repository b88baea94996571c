//! The state of decoding one value: how strict to be, and which fields were faulty, unknown or in
//! the wrong letter case. It lasts over all the attempts that `decode` makes: serde stops at the
//! first error, so `decode` tries again without each faulty field.

use std::cell::RefCell;

use super::decode_error::{DecodeError, Details};
use super::faults::Faults;
use super::path::{FieldPath, Segment};
use super::place::Place;
use crate::base::Result;

/// How to treat a field that the type does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decoding {
    /// An unknown field is a fault.
    Strict,
    /// As `Strict`, but field names match in any letter case, as they do in scheduler_perf.
    AnyCase,
    /// As `AnyCase`, but an unknown field that does not look misspelt is skipped and listed. This
    /// suits a manifest for a real scheduler, which may be newer than schedbench.
    PassOn,
    /// Unknown fields are skipped and listed. This suits dumps of clusters of any version.
    Lenient,
}

pub(super) struct UnknownField {
    pub path: FieldPath,
    /// The error to report, or `None` if the field is only listed.
    pub message: Option<String>,
}

/// A field whose name is written in the wrong letter case.
pub(super) struct MiscasedField {
    pub path: FieldPath,
    pub proper_name: &'static str,
}

pub(super) struct Session {
    pub mode: Decoding,
    pub unknown: RefCell<Vec<UnknownField>>,
    /// Parents come before their children.
    pub miscased: RefCell<Vec<MiscasedField>>,
    /// The fields that an earlier attempt failed on. Later attempts leave them out.
    pub faulty: Vec<FieldPath>,
    faults: Faults,
}

impl Session {
    pub fn new(mode: Decoding) -> Self {
        Self {
            mode,
            unknown: RefCell::default(),
            miscased: RefCell::default(),
            faulty: Vec::new(),
            faults: Faults::default(),
        }
    }

    /// Ends the session after an attempt that succeeded. Returns the faults of all attempts, if
    /// there were any.
    pub fn finish(&mut self, root: &Place) -> Result<()> {
        self.report_unknown_fields(root);
        std::mem::take(&mut self.faults).finish()
    }

    /// Records the error of an attempt, so that the next attempt leaves its field out. Returns all
    /// faults so far if another attempt would be of no use.
    pub fn skip_faulty_field(&mut self, root: &Place, error: DecodeError) -> Result<()> {
        self.report_unknown_fields(root);
        self.miscased.get_mut().clear();
        let Details { message, path } = *error.0;
        let path = path.unwrap_or_default();
        // A parent may fail only because a faulty field was left out, so its error is not reported.
        if !self.faulty.iter().any(|faulty| faulty.starts_with(&path)) {
            self.faults.add(&place_at(root, &path), message);
        }
        if path.is_empty() || self.faulty.contains(&path) || self.faults.is_full() {
            return std::mem::take(&mut self.faults).finish();
        }
        self.faulty.push(path);
        Ok(())
    }

    fn report_unknown_fields(&mut self, root: &Place) {
        let unknown = self.unknown.get_mut();
        for field in unknown.iter() {
            if let Some(message) = &field.message {
                self.faults.add(&place_at(root, &field.path), message);
            }
        }
        unknown.retain(|field| field.message.is_none());
    }
}

fn place_at(root: &Place, path: &[Segment]) -> Place {
    path.iter()
        .fold(root.clone(), |place, segment| place.child(segment.clone()))
}
