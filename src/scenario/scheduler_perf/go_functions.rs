//! The functions that scheduler_perf offers to its Go templates, and the conversion between JSON
//! and a template's values.

use gtmpl_ng::{Func, FuncError, Value};
use serde_json::Value as Json;

type Result<T> = std::result::Result<T, FuncError>;

/// All arithmetic is done in floats. The `Int` functions cut the fraction off the result.
pub(super) const FUNCTIONS: &[(&str, Func)] = &[
    ("AddInt", |args| sum(args).map(to_int)),
    ("AddFloat", |args| sum(args).map(Value::from)),
    ("MultiplyInt", |args| product(args).map(to_int)),
    ("MultiplyFloat", |args| product(args).map(Value::from)),
    ("SubtractInt", |args| difference(args).map(to_int)),
    ("SubtractFloat", |args| difference(args).map(Value::from)),
    ("DivideInt", |args| quotient(args).map(to_int)),
    ("div", |args| quotient(args).map(to_int)),
    ("DivideFloat", |args| quotient(args).map(Value::from)),
    ("Mod", |args| remainder(args).map(to_int)),
    ("mod", |args| remainder(args).map(to_int)),
    ("Int", |args| number(single(args)?).map(to_int)),
    ("JSON", |args| Ok(to_json(single(args)?).to_string().into())),
];

fn sum(args: &[Value]) -> Result<f64> {
    args.iter().try_fold(0.0, |sum, arg| Ok(sum + number(arg)?))
}

fn product(args: &[Value]) -> Result<f64> {
    args.iter()
        .try_fold(1.0, |product, arg| Ok(product * number(arg)?))
}

fn difference(args: &[Value]) -> Result<f64> {
    let (first, second) = two_numbers(args)?;
    Ok(first - second)
}

fn quotient(args: &[Value]) -> Result<f64> {
    let (dividend, divisor) = two_numbers(args)?;
    Ok(dividend / non_zero(divisor)?)
}

fn remainder(args: &[Value]) -> Result<f64> {
    let (dividend, divisor) = two_numbers(args)?;
    Ok(dividend.trunc() % non_zero(divisor.trunc())?)
}

fn non_zero(divisor: f64) -> Result<f64> {
    if divisor == 0.0 {
        return Err(FuncError::Generic("division by zero".to_owned()));
    }
    Ok(divisor)
}

fn two_numbers(args: &[Value]) -> Result<(f64, f64)> {
    match args {
        [first, second] => Ok((number(first)?, number(second)?)),
        _ => Err(FuncError::Generic("it takes two arguments".to_owned())),
    }
}

fn single(args: &[Value]) -> Result<&Value> {
    match args {
        [only] => Ok(only),
        _ => Err(FuncError::Generic("it takes one argument".to_owned())),
    }
}

/// Reads a number, or text that spells one.
fn number(value: &Value) -> Result<f64> {
    let parsed = match value {
        Value::Number(number) => number
            .as_f64()
            .or(number.as_i64().map(|whole| whole as f64)),
        Value::String(text) => text.parse().ok(),
        _ => None,
    };
    parsed.ok_or_else(|| FuncError::Generic(format!("`{value}` is not a number")))
}

fn to_int(number: f64) -> Value {
    (number as i64).into()
}

/// Converts a template's variable. Every number becomes a float, as it does upstream.
pub(super) fn to_go(value: &Json) -> Value {
    match value {
        Json::Null => Value::Nil,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_f64().unwrap_or(0.0).into(),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::Array(items.iter().map(to_go).collect()),
        Json::Object(fields) => Value::Map(
            fields
                .iter()
                .map(|(key, field)| (key.clone(), to_go(field)))
                .collect(),
        ),
    }
}

/// Converts a value as Go's JSON encoder does: a whole float has no fraction, and keys are sorted.
fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(_) => match number(value) {
            Ok(number) if number.fract() == 0.0 => (number as i64).into(),
            Ok(number) => number.into(),
            Err(_) => Json::Null,
        },
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Map(fields) | Value::Object(fields) => {
            let mut sorted: Vec<_> = fields.iter().collect();
            sorted.sort_by_key(|(key, _)| *key);
            sorted
                .into_iter()
                .map(|(key, field)| (key.clone(), to_json(field)))
                .collect()
        }
        _ => Json::Null,
    }
}
