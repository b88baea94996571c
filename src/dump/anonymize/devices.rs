//! Anonymizes device selectors and attributes. A selector can compute with a name or a number, so
//! pseudonyms would change its results.
//!
//! Instead, every selector is evaluated on every device, and the devices that get the same results
//! form one *kind*. A device then keeps only its kind and the attributes that constraints name, and
//! a selector becomes the list of the kinds that it accepts.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::k8s::api::{Device, DeviceAttribute};
use crate::k8s::cel::Selector;

const KIND_ATTRIBUTE: &str = "schedbench.example/kind";
const KIND_IN_CEL: &str = r#"device.attributes["schedbench.example"].kind"#;

/// The result of each selector on a device, where `None` stands for an error.
type Results = Vec<Option<bool>>;

#[derive(Default)]
pub(crate) struct DeviceKinds {
    selectors: IndexSet<Selector>,
    /// The attributes that some constraint names.
    constrained: FxHashSet<String>,
    kinds: IndexSet<Results>,
    /// The values of the constrained attributes. The index of each is its pseudonym.
    values: IndexSet<DeviceAttribute>,
}

impl DeviceKinds {
    /// Notes the selectors and the constraints within a value. All objects have to pass through
    /// here first.
    pub fn collect_from(&mut self, value: &Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.collect_from(item);
                }
            }
            Value::Object(fields) => {
                self.selectors.extend(selector_in(value));
                for field in ["matchAttribute", "distinctAttribute"] {
                    self.constrained
                        .extend(value[field].as_str().map(str::to_owned));
                }
                for inner in fields.values() {
                    self.collect_from(inner);
                }
            }
            _ => {}
        }
    }

    /// Returns the new attributes of each device of a slice, with `rename` applied to their names.
    /// All slices have to pass through here before any selector is rewritten.
    pub fn attributes_of(
        &mut self,
        slice: &Value,
        mut rename: impl FnMut(&str) -> String,
    ) -> Vec<Value> {
        let driver = slice["spec"]["driver"].as_str().unwrap_or("");
        let mut all = Vec::new();
        for device in slice["spec"]["devices"].as_array().into_iter().flatten() {
            let device = Device::deserialize(device).unwrap_or_default();
            let result = |selector: &Selector| selector.matches(device.to_variable(driver)).ok();
            let (kind, _) = self
                .kinds
                .insert_full(self.selectors.iter().map(result).collect());
            let mut attributes =
                Map::from_iter([(KIND_ATTRIBUTE.to_owned(), json!({"int": kind}))]);
            for (name, value) in &device.attributes {
                if self.constrained.contains(name)
                    || self.constrained.contains(&format!("{driver}/{name}"))
                {
                    let (number, _) = self.values.insert_full(value.clone());
                    attributes.insert(rename(name), json!({"int": number}));
                }
            }
            all.push(attributes.into());
        }
        all
    }

    /// Gives `anonymized` the new form of each selector that `original` has in the same place.
    pub fn rewrite_selectors(&self, original: &Value, anonymized: &mut Value) {
        if let Some(index) = selector_in(original).and_then(|it| self.selectors.get_index_of(&it)) {
            anonymized["cel"]["expression"] = self.expression_for(index).into();
            return;
        }
        match (original, anonymized) {
            (Value::Array(originals), Value::Array(items)) => {
                for (original, item) in originals.iter().zip(items) {
                    self.rewrite_selectors(original, item);
                }
            }
            (Value::Object(_), Value::Object(fields)) => {
                for (field, inner) in fields {
                    self.rewrite_selectors(&original[field], inner);
                }
            }
            _ => {}
        }
    }

    fn expression_for(&self, selector: usize) -> String {
        let kinds_with = |result| -> Vec<usize> {
            let kinds = 0..self.kinds.len();
            kinds
                .filter(|kind| self.kinds[*kind][selector] == result)
                .collect()
        };
        let accepts = format!("{KIND_IN_CEL} in {:?}", kinds_with(Some(true)));
        let failing = kinds_with(None);
        if failing.is_empty() {
            return accepts;
        }
        format!("{KIND_IN_CEL} in {failing:?} ? {KIND_IN_CEL} / 0 == 0 : {accepts}")
    }
}

fn selector_in(value: &Value) -> Option<Selector> {
    Selector::compile(value["cel"]["expression"].as_str()?).ok()
}
