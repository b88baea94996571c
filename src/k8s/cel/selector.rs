//! A selector that has passed the API server's checks, and its evaluation.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::resume_unwind;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;

use cel::common::types::CelBool;
use cel::{Context, ExecutionError, IdedExpr, ParseErrors, Value};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::check::check;
use super::device::DeviceVariable;
use super::environment::ENVIRONMENT;
use crate::base::Fingerprint;

const MAX_BYTES: usize = 10 << 10;
const PARSER_STACK_BYTES: usize = 32 << 20;
/// The cache of compiled selectors is emptied when it has this many.
const MAX_CACHED: usize = 4096;

#[derive(Clone)]
pub(crate) struct Selector(Arc<Compiled>);

struct Compiled {
    text: String,
    id: Fingerprint,
    expression: IdedExpr,
}

impl Selector {
    /// Compiles a selector, or says why an API server would refuse it. Many claims have the same
    /// text, and parsing is slow, so the result is cached.
    pub fn compile(text: &str) -> Result<Self, String> {
        static CACHE: LazyLock<Mutex<FxHashMap<Fingerprint, Selector>>> =
            LazyLock::new(Mutex::default);
        let id = Fingerprint::of(&text);
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(selector) = cache.get(&id) {
            return Ok(selector.clone());
        }
        if text.len() > MAX_BYTES {
            return Err("the expression is over the limit of 10 KiB; shorten it".to_owned());
        }
        let expression = parse_on_large_stack(text)?;
        let selector = Self(Arc::new(Compiled {
            text: text.to_owned(),
            id,
            expression,
        }));
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        cache.insert(id, selector.clone());
        Ok(selector)
    }

    /// Returns a key that is equal for selectors of the same text.
    pub fn id(&self) -> Fingerprint {
        self.0.id
    }

    /// Evaluates the selector. An error is worded as kube-scheduler words it.
    pub fn matches(&self, device: DeviceVariable<'_>) -> Result<bool, String> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        context.add_variable_as_val("device", device.into_value());
        let value = Value::resolve_val(&self.0.expression, &context).map_err(runtime_error)?;
        if let Some(matches) = value.downcast_ref::<CelBool>() {
            return Ok(*matches.inner());
        }
        let cause = match value.get_type().name() {
            "string" => "unsupported native conversion from string to 'bool'".to_owned(),
            other => format!("unsupported type conversion from '{other}' to bool"),
        };
        Err(format!(
            "CEL result of type {} could not be converted to bool: {cause}",
            value.get_type().name()
        ))
    }
}

/// Parses and checks an expression. The parser's limit on nesting is more than the stack of a usual
/// thread can take in a build without optimisation.
fn parse_on_large_stack(text: &str) -> Result<IdedExpr, String> {
    let parse = || {
        let program = ENVIRONMENT.compile(text).map_err(syntax_error)?;
        let mut expression = program.expression().clone();
        check(&mut expression)?;
        Ok(expression)
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parser = parser
            .spawn_scoped(scope, parse)
            .map_err(|error| format!("cannot start a thread to parse the expression: {error}"))?;
        parser.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn syntax_error(errors: ParseErrors) -> String {
    let Some(first) = errors.errors.first() else {
        return "the expression is not valid CEL".to_owned();
    };
    if first.msg.contains("Recursion limit") {
        return "the expression is not valid CEL, since it is nested too deeply; flatten it"
            .to_owned();
    }
    let (line, column) = first.pos;
    // The parser goes on to list every token that could have come next.
    let problem = first.msg.split(" expecting {").next().unwrap_or("");
    format!("the expression is not valid CEL; mend its line {line}, column {column}: {problem}")
}

fn runtime_error(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("no such key: {key}"),
        ExecutionError::NoSuchOverload(call)
            if call.function().starts_with(char::is_alphabetic) =>
        {
            let arguments = call.argument_types().join(", ");
            format!("no such overload: {}({arguments})", call.function())
        }
        ExecutionError::NoSuchOverload(_)
        | ExecutionError::UnexpectedType { .. }
        | ExecutionError::UnsupportedBinaryOperator(..)
        | ExecutionError::ValuesNotComparable(..) => "no such overload".to_owned(),
        ExecutionError::DivisionByZero(_) => "division by zero".to_owned(),
        ExecutionError::RemainderByZero(_) => "modulus by zero".to_owned(),
        ExecutionError::Overflow(..) => "integer overflow".to_owned(),
        ExecutionError::IterationBudgetExceeded { .. } => {
            "operation cancelled: actual cost limit exceeded".to_owned()
        }
        ExecutionError::FunctionError { message, .. } => message,
        other => other.to_string(),
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Selector {}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.text.fmt(formatter)
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.text.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::compile(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
