//! The JSON Schema of scenario files. A test derives it from the types in `scenario::spec` and
//! keeps the stored file current, so that builds need not generate it.

pub(crate) const JSON_SCHEMA: &str = include_str!("schema.json");

#[cfg(test)]
mod tests {
    use schemars::Schema;
    use schemars::transform::{RecursiveTransform, Transform};
    use serde_json::{Value, json};

    use crate::base::generated::assert_current;
    use crate::scenario::format::native::{API_VERSION, KIND};
    use crate::scenario::spec::ScenarioSpec;

    /// Lets every property be a `$param`, and removes the defaults, which are mostly null and only
    /// noise in an editor.
    fn loosen(schema: &mut Value) {
        let Value::Object(fields) = schema else {
            return;
        };
        fields.retain(|key, _| key != "default");
        for (key, child) in fields.iter_mut() {
            match (key.as_str(), child) {
                ("properties", Value::Object(properties)) => {
                    for property in properties.values_mut() {
                        if property.is_object() {
                            loosen(property);
                            allow_param(property);
                        }
                    }
                }
                ("$defs", Value::Object(definitions)) => {
                    for definition in definitions.values_mut() {
                        loosen(definition);
                    }
                }
                (_, Value::Array(alternatives)) => {
                    for alternative in alternatives {
                        loosen(alternative);
                    }
                }
                (_, child) => loosen(child),
            }
        }
    }

    /// The description stays outside the alternatives, where an editor shows it.
    fn allow_param(property: &mut Value) {
        let description = property
            .as_object_mut()
            .and_then(|fields| fields.shift_remove("description"));
        *property = json!({"anyOf": [property.take(), {"$ref": "#/$defs/Param"}]});
        if let Some(description) = description {
            property["description"] = description;
        }
    }

    /// An editor wraps a description by itself, so the doc comment's line breaks are taken out.
    fn unwrap_description(schema: &mut Schema) {
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = description.replace('\n', " ");
        }
    }

    #[test]
    fn the_schema_follows_the_grammar() {
        let mut schema = schemars::schema_for!(ScenarioSpec);
        RecursiveTransform(unwrap_description).transform(&mut schema);
        let mut schema = schema.to_value();
        loosen(&mut schema);
        json_patch::merge(
            &mut schema,
            &json!({
                "title": "schedbench scenario",
                "required": ["apiVersion", "kind", "steps"],
                "properties": {
                    "apiVersion": {"anyOf": null, "const": API_VERSION},
                    "kind": {"anyOf": null, "const": KIND},
                },
                "$defs": {"Param": {"type": "string", "pattern": "^\\$[A-Za-z_][A-Za-z0-9_-]*$"}},
            }),
        );
        assert_current("src/scenario/format/schema.json", &format!("{schema:#}\n"));
    }
}
