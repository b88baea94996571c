//! The entry points through which `tests/fuzz` calls the private parsers. Each function panics if
//! what it read breaks the rule in its comment.

use std::path::Path;

use serde_json::{Value, json};

use crate::input::Source;
use crate::k8s::{LabelSelector, Labels, Operator, Quantity, parse_duration};
use crate::scenario::Plan;
use crate::scenario::format::{Overrides, entries_in};
use crate::scenario::scheduler_perf::go_template::GoTemplate;

/// A quantity reads back as it prints, and a plain number agrees with the standard library's
/// reading of it.
pub fn quantity(text: &str) {
    let Ok(quantity) = text.parse::<Quantity>() else {
        return;
    };
    assert_eq!(quantity.to_string().parse(), Ok(quantity));
    assert!(quantity.scheduler_amount("cpu") >= quantity.scheduler_amount("memory"));
    if let Ok(number) = text.parse::<f64>() {
        assert!((quantity.millis() as f64 - number * 1e3).abs() <= 1.0 + number * 1e-9);
    }
}

/// A duration reads back from its nanoseconds, and written twice it is twice as long.
pub fn duration(text: &str) {
    let nanos =
        |text: &str| parse_duration(text).map(|span| std::time::Duration::from(span).as_nanos());
    let Ok(once) = nanos(text) else { return };
    assert_eq!(nanos(&format!("{once}ns")), Ok(once));
    if let Ok(twice) = nanos(&text.repeat(2)) {
        assert!(twice.abs_diff(2 * once) <= 1 + once / (1 << 44));
    }
}

/// A selector means the same once its requirements are spelt out again.
pub fn selector(text: &str) {
    let Ok(selector) = text.parse::<LabelSelector>() else {
        return;
    };
    let terms = selector.match_expressions.iter().map(|term| {
        let key = &term.key;
        let values = term.values.join(",");
        match term.operator {
            Operator::In => format!("{key} in ({values})"),
            Operator::NotIn => format!("{key} notin ({values})"),
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
            Operator::Gt => format!("{key}>{values}"),
            Operator::Lt => format!("{key}<{values}"),
        }
    });
    let spelt_out = terms.collect::<Vec<_>>().join(",");
    assert_eq!(spelt_out.parse().as_ref(), Ok(&selector));
    selector.matches(&Labels::from([("a".to_owned(), "1".to_owned())]));
}

/// A Go template gives a manifest or an error.
pub fn template(text: &str) {
    let variables = json!({"size": 4, "name": "web", "list": ["a", 1], "map": {"key": 0.5}});
    let variables = variables
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, value.clone()));
    let source = Source::new("template.yaml", text);
    if let Ok(Some(template)) = GoTemplate::parse(&source, 10, variables) {
        _ = template.render(7);
    }
}

/// A scenario or scheduler_perf file gives plans or an error. The files that it names are those in
/// `folder`.
pub fn scenario(text: &str, folder: &Path) {
    let source = Source::new("scenario.yaml", text);
    let documents = source.documents().unwrap_or_default();
    if documents
        .iter()
        .any(|document| leaves_folder(&document.value))
    {
        return;
    }
    for entry in entries_in(&source, folder).into_iter().flatten() {
        _ = entry
            .instantiate(&Overrides::default())
            .and_then(|scenario| Plan::of(&scenario));
    }
}

/// Whether any text in `value` could be a path that leads out of the fuzzer's folder.
fn leaves_folder(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            text.starts_with('/') || text.starts_with("config/") || text.contains("..")
        }
        Value::Array(items) => items.iter().any(leaves_folder),
        Value::Object(fields) => fields.values().any(leaves_folder),
        _ => false,
    }
}
