//! Parses a label selector in the form that `kubectl -l` takes: `app=web,tier in (a,b),!canary`.

use std::str::FromStr;

use super::names::{check_label_key, check_label_value};
use super::selector::{LabelSelector, Operator, Requirement};

/// The comparison operators, in the order in which they are tried. `!=` and `==` come before `=`,
/// which they contain.
const COMPARISONS: [(&str, Operator); 5] = [
    ("!=", Operator::NotIn),
    ("==", Operator::In),
    ("=", Operator::In),
    (">", Operator::Gt),
    ("<", Operator::Lt),
];

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selector = Self::default();
        if text.trim().is_empty() {
            return Ok(selector);
        }
        for term in split_terms(text) {
            let requirement = parse_term(term.trim())?;
            check(&requirement)?;
            selector.match_expressions.push(requirement);
        }
        Ok(selector)
    }
}

/// Splits at the commas outside parentheses.
fn split_terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut is_in_list = false;
    selector.split(move |character| {
        match character {
            '(' => is_in_list = true,
            ')' => is_in_list = false,
            _ => {}
        }
        character == ',' && !is_in_list
    })
}

fn parse_term(term: &str) -> Result<Requirement, String> {
    if let Some((head, list)) = term.split_once('(') {
        let values = list.strip_suffix(')').ok_or("expected `)`")?.split(',');
        let words: Vec<&str> = head.split_whitespace().collect();
        return match words[..] {
            [key, "in"] => Ok(requirement(key, Operator::In, values)),
            [key, "notin"] => Ok(requirement(key, Operator::NotIn, values)),
            _ => Err("expected a key, then `in` or `notin`, before `(`".to_owned()),
        };
    }
    for (sign, operator) in COMPARISONS {
        if let Some((key, value)) = term.split_once(sign) {
            return Ok(requirement(key, operator, [value]));
        }
    }
    Ok(match term.strip_prefix('!') {
        Some(key) => requirement(key, Operator::DoesNotExist, []),
        None => requirement(term, Operator::Exists, []),
    })
}

fn requirement<'a>(
    key: &str,
    operator: Operator,
    values: impl IntoIterator<Item = &'a str>,
) -> Requirement {
    let values = values.into_iter().map(|value| value.trim().to_owned());
    Requirement {
        key: key.trim().to_owned(),
        operator,
        values: values.collect(),
    }
}

fn check(requirement: &Requirement) -> Result<(), String> {
    check_label_key(&requirement.key)?;
    for value in &requirement.values {
        check_label_value(value)?;
    }
    let compares = matches!(requirement.operator, Operator::Gt | Operator::Lt);
    if compares && requirement.bound().is_none() {
        return Err("`<` and `>` take a whole number".to_owned());
    }
    Ok(())
}
