//! Decodes a parsed value into a typed one, and reports all of its faulty fields at once.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::deserializer::deserialize;
use super::faults::Faults;
use super::path::{FieldPath, Segment};
use super::place::Place;
use super::session::{Decoding, MiscasedField, Session};
use crate::base::Result;

pub(crate) struct Decoded<T> {
    pub value: T,
    /// The paths of the fields that lenient decoding skipped.
    pub unknown: Vec<FieldPath>,
    /// The fields in the wrong letter case, parents first.
    miscased: Vec<MiscasedField>,
}

impl<T> Decoded<T> {
    /// Corrects the letter case of the field names in `value`, which this was decoded from.
    pub fn fix_field_case(&self, value: &mut Value) {
        // Children are renamed first, while their paths still lead to them.
        for MiscasedField { path, proper_name } in self.miscased.iter().rev() {
            let Some((Segment::Key(written), parents)) = path.split_last() else {
                continue;
            };
            let parent = parents
                .iter()
                .try_fold(&mut *value, |value, segment| match segment {
                    Segment::Key(key) => value.get_mut(&**key),
                    Segment::Index(index) => value.get_mut(index),
                });
            if let Some(Value::Object(fields)) = parent
                && let Some(field) = fields.shift_remove(&**written)
            {
                fields.insert((*proper_name).to_owned(), field);
            }
        }
    }
}

/// Decodes `value`, and refuses unknown fields. `place` is the value's location in the input, for
/// error messages.
pub(crate) fn decode<T: DeserializeOwned>(value: &Value, place: &Place) -> Result<T> {
    decode_with(value, place, Decoding::Strict).map(|decoded| decoded.value)
}

pub(crate) fn decode_with<T: DeserializeOwned>(
    value: &Value,
    place: &Place,
    mode: Decoding,
) -> Result<Decoded<T>> {
    read(value, place, mode, None)
}

/// Adds an error to `faults` for each field that cannot be read, and returns the value without
/// them, so that it can be checked further. This fails only if the value cannot be read even
/// without those fields.
pub(crate) fn decode_past_faults<T: DeserializeOwned>(
    value: &Value,
    place: &Place,
    mode: Decoding,
    faults: &mut Faults,
) -> Result<Decoded<T>> {
    read(value, place, mode, Some(faults))
}

fn read<T: DeserializeOwned>(
    value: &Value,
    place: &Place,
    mode: Decoding,
    faults: Option<&mut Faults>,
) -> Result<Decoded<T>> {
    let mut session = Session::new(mode);
    // serde gives up at the first fault, so the value is read again without each faulty field.
    let typed = loop {
        match deserialize(value, &session) {
            Ok(typed) => break typed,
            Err(error) => session.skip_faulty_field(place, error)?,
        }
    };
    if let Err(error) = session.finish(place) {
        let Some(faults) = faults else {
            return Err(error);
        };
        faults.push(error);
        faults.suppress_follow_on_faults();
    }
    let unknown = session.unknown.into_inner();
    Ok(Decoded {
        value: typed,
        unknown: unknown.into_iter().map(|field| field.path).collect(),
        miscased: session.miscased.into_inner(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Kubernetes' type of this name accepts any field.
    #[derive(Debug, serde::Deserialize)]
    struct PodStatus {
        #[serde(default)]
        weight: u32,
    }

    #[test]
    fn a_struct_s_name_does_not_decide_which_fields_it_accepts() {
        let read = |value| decode::<PodStatus>(&value, &Place::described("the arguments"));
        assert_eq!(read(json!({"weight": 2})).unwrap().weight, 2);
        assert!(
            read(json!({"wieght": 2}))
                .unwrap_err()
                .to_string()
                .contains("did you mean `weight`?")
        );
    }
}
