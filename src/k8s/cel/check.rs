//! The API server's checks of a selector: its names, its types and the most that it can cost. The
//! `cel` crate finds such faults only while it evaluates, if at all.

use cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, SelectExpr, operators,
};
use cel::{Context, IdedExpr};

use super::environment::{ENVIRONMENT, EQUALS, MAX_COST};
use super::quantity;
use super::types::Type;

/// A device has at most this many attributes and capacities, and so at most as many domains.
const MAX_ENTRIES: f64 = 32.0;
/// The length of the longest name or value of an attribute.
const MAX_TEXT: f64 = 64.0;
/// Handling this many bytes or items costs as much as one operation.
const SIZE_PER_COST: f64 = 10.0;
/// The `cel` crate has these functions, but not as Kubernetes has them.
const WITHHELD_FUNCTIONS: [&str; 3] = ["format", "reverse", "isMask"];
const TYPE_NAMES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

/// What is known of a value before the selector runs.
#[derive(Clone)]
struct Estimate {
    r#type: Type,
    /// The most items that a loop over the value can visit.
    items: f64,
    /// The most bytes and items that the value can hold, with those of its parts.
    size: f64,
}

impl Estimate {
    /// Returns the estimate of a value that is no larger than `size`, and has no length that is
    /// known better.
    fn within(r#type: Type, size: f64) -> Self {
        let is_small = r#type != Type::Unknown && r#type.may_be(&["bool", "int", "uint", "double"]);
        let size = if is_small { 1.0 } else { size };
        Self {
            items: match r#type {
                Type::Map(_) => size.min(MAX_ENTRIES),
                _ => size,
            },
            r#type,
            size,
        }
    }
}

#[derive(Default)]
struct Checker {
    /// The variables that are in scope, the innermost last.
    variables: Vec<(String, Estimate)>,
    cost: f64,
}

/// Checks a selector, and gives its `==` the meaning that it has in Kubernetes.
pub(super) fn check(expression: &mut IdedExpr) -> Result<(), String> {
    let mut checker = Checker::default();
    let result = checker.check(expression)?.r#type;
    if !result.may_be(&["bool"]) {
        return Err(format!(
            "the expression gives a value of type {result}; make it give true or false"
        ));
    }
    if checker.cost > MAX_COST as f64 {
        return Err(format!(
            "the expression may cost more than the limit of {MAX_COST}; nest fewer loops"
        ));
    }
    Ok(())
}

impl Checker {
    fn check(&mut self, expression: &mut IdedExpr) -> Result<Estimate, String> {
        self.cost += 1.0;
        match &mut expression.expr {
            Expr::Literal(literal) => Ok(estimate_of_literal(literal)),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.select(select),
            Expr::Call(call) => self.call(call),
            Expr::List(list) => {
                let mut estimate = self.items(&mut list.elements)?;
                if !list.optional_indices.is_empty() {
                    estimate.r#type = Type::Unknown;
                }
                estimate.r#type = Type::List(Box::new(estimate.r#type));
                Ok(estimate)
            }
            Expr::Map(map) => self.map(map),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::Struct(_) | Expr::Unspecified => {
                Err("a selector cannot make an object; use a map".to_owned())
            }
        }
    }

    fn variable(&self, name: &str) -> Result<Estimate, String> {
        if let Some((_, estimate)) = self.variables.iter().rfind(|(known, _)| known == name) {
            Ok(estimate.clone())
        } else if name == "device" {
            Ok(Estimate::within(Type::Device, MAX_TEXT))
        } else if TYPE_NAMES.contains(&name) {
            Ok(Estimate::within(Type::Unknown, 1.0))
        } else {
            Err(format!(
                "`{name}` is not defined; begin with `device`, or put text in quotes"
            ))
        }
    }

    fn select(&mut self, select: &mut SelectExpr) -> Result<Estimate, String> {
        let Estimate { r#type, size, .. } = self.check(&mut select.operand)?;
        let name = &select.field;
        match r#type.field(name) {
            Some(_) if select.test => Ok(Estimate::within(Type::plain("bool"), size)),
            Some(field) => Ok(Estimate::within(field, size)),
            None if r#type == Type::Device => Err(format!(
                "a device has no field `{name}`; use `driver`, `attributes` or `capacity`"
            )),
            None => Err(format!(
                "a value of type {} has no field `{name}`; remove it",
                r#type
            )),
        }
    }

    /// Checks the items of a list or a map, which must be of one type. The estimate has that type.
    fn items<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a mut IdedExpr>,
    ) -> Result<Estimate, String> {
        let mut all = Estimate::within(Type::Unknown, 0.0);
        for item in items {
            let Estimate { r#type, size, .. } = self.check(item)?;
            if !all.r#type.agrees_with(&r#type) {
                return Err(format!(
                    "a list or a map holds both {} and {}; use one type",
                    all.r#type, r#type
                ));
            }
            if r#type != Type::Unknown {
                all.r#type = r#type;
            }
            all.items += 1.0;
            all.size += size + 1.0;
        }
        self.cost += all.size / SIZE_PER_COST;
        Ok(all)
    }

    fn map(&mut self, map: &mut MapExpr) -> Result<Estimate, String> {
        let mut keys = Vec::new();
        let mut values = Vec::new();
        for entry in &mut map.entries {
            if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                keys.push(&mut entry.key);
                values.push(&mut entry.value);
            }
        }
        let keys = self.items(keys)?;
        let values = self.items(values)?;
        Ok(Estimate {
            r#type: Type::Map(Box::new(values.r#type)),
            items: keys.items,
            size: keys.size + values.size,
        })
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Estimate, String> {
        self.join_qualified_name(call);
        let mut types = Vec::new();
        let mut sizes = Vec::new();
        for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
            let estimate = self.check(operand)?;
            types.push(estimate.r#type);
            sizes.push(estimate.size);
        }
        let name = call.func_name.as_str();
        let size = match name {
            "replace" | "join" => sizes.iter().map(|size| size + 1.0).product(),
            "quote" => 2.0 * sizes.iter().sum::<f64>() + 2.0,
            "string" => sizes.iter().sum::<f64>().max(MAX_TEXT),
            operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT => sizes[0],
            _ => sizes.iter().sum(),
        };
        self.cost += size / SIZE_PER_COST;
        let result = if name.starts_with(char::is_alphabetic) {
            check_pattern(call)?;
            result_of_function(call, &types)?
        } else {
            Type::of_operator(name, &types).ok_or_else(|| wrong_operands(name, &types))?
        };
        if name == operators::EQUALS {
            call.func_name = EQUALS.to_owned();
        }
        Ok(Estimate::within(result, size))
    }

    /// Turns a call such as `sets.contains(a, b)`, which is parsed as a method of a variable
    /// `sets`, into that of a function.
    fn join_qualified_name(&self, call: &mut CallExpr) {
        if let Some(Expr::Ident(prefix)) = call.target.as_ref().map(|target| &target.expr)
            && self.variable(prefix).is_err()
            && call.func_name != "matches"
        {
            call.func_name = format!("{prefix}.{}", call.func_name);
            call.target = None;
        }
    }

    /// Checks a loop, which is what `all`, `map`, `cel.bind` and the other macros become.
    fn comprehension(&mut self, parts: &mut ComprehensionExpr) -> Result<Estimate, String> {
        let range = self.check(&mut parts.iter_range)?;
        let Some(item) = range.r#type.item() else {
            return Err(format!(
                "a value of type {} has no items to loop over; use a list or a map",
                range.r#type
            ));
        };
        let mut accumulator = self.check(&mut parts.accu_init)?;
        let outer_variables = self.variables.len();
        let mut declare = |name: &String, estimate| self.variables.push((name.clone(), estimate));
        declare(&parts.accu_var, accumulator.clone());
        // A lone variable is a list's item or a map's key. Of two, the second is the item.
        let is_first_the_item = parts.iter_var2.is_none() && matches!(range.r#type, Type::List(_));
        let item = Estimate::within(item, range.size);
        if is_first_the_item {
            declare(&parts.iter_var, item.clone());
        } else {
            declare(&parts.iter_var, Estimate::within(Type::Unknown, range.size));
        }
        if let Some(name) = &parts.iter_var2 {
            declare(name, item);
        }

        let cost_before = std::mem::take(&mut self.cost);
        self.check(&mut parts.loop_cond)?;
        let step = self.check(&mut parts.loop_step)?;
        self.cost = cost_before + self.cost * range.items;
        accumulator.items += range.items;
        accumulator.size += step.size * range.items;

        self.variables.truncate(outer_variables);
        self.variables.push((parts.accu_var.clone(), accumulator));
        let result = self.check(&mut parts.result);
        self.variables.truncate(outer_variables);
        result
    }
}

fn estimate_of_literal(literal: &LiteralValue) -> Estimate {
    let size = match literal {
        LiteralValue::String(text) => text.inner().len(),
        LiteralValue::Bytes(bytes) => bytes.inner().len(),
        _ => 1,
    };
    Estimate::within(Type::of_declared(literal.to_val().get_type()), size as f64)
}

/// Returns the type that a function gives for operands of these types, the target included.
fn result_of_function(call: &CallExpr, operands: &[Type]) -> Result<Type, String> {
    let name = call.func_name.as_str();
    let function = ENVIRONMENT.function(name);
    let Some(function) = function.filter(|_| !WITHHELD_FUNCTIONS.contains(&name)) else {
        return Err(format!(
            "schedbench has no CEL function `{name}`; check its spelling, or do without it"
        ));
    };
    let mut result = None;
    for overload in function.overloads() {
        let mut pairs = overload.arg_types().zip(operands);
        let applies = overload.is_member_function() == call.target.is_some()
            && overload.arg_types().len() == operands.len()
            && pairs.all(|(declared, given)| Type::of_declared(declared).agrees_with(given));
        if applies {
            let gives = Type::of_declared(overload.result_type());
            let differs = result.is_some_and(|earlier| earlier != gives);
            result = Some(if differs { Type::Unknown } else { gives });
        }
    }
    result.ok_or_else(|| wrong_operands(name, operands))
}

fn wrong_operands(function: &str, operands: &[Type]) -> String {
    let has_quantity = operands.contains(&Type::plain(quantity::TYPE_NAME));
    let fix = if has_quantity {
        "compare a quantity like this: q.compareTo(quantity('1Gi')) >= 0"
    } else {
        "give it values of the types that it takes"
    };
    let types: Vec<String> = operands.iter().map(Type::to_string).collect();
    let name = function.trim_matches(['_', '@']);
    format!("`{name}` does not apply to ({}); {fix}", types.join(", "))
}

/// Refuses a call of `matches` whose pattern is written out and is no regular expression.
fn check_pattern(call: &CallExpr) -> Result<(), String> {
    let Some(pattern) = call.args.last().filter(|_| call.func_name == "matches") else {
        return Ok(());
    };
    let Expr::Literal(LiteralValue::String(text)) = &pattern.expr else {
        return Ok(());
    };
    let on_itself = IdedExpr {
        id: pattern.id,
        expr: Expr::Call(CallExpr {
            func_name: call.func_name.clone(),
            target: Some(Box::new(pattern.clone())),
            args: vec![pattern.clone()],
        }),
    };
    match Context::with_env(ENVIRONMENT.clone()).resolve(&on_itself) {
        Ok(_) => Ok(()),
        Err(_) => Err(format!(
            "`{}` is not a regular expression that schedbench can read; mend it",
            text.inner()
        )),
    }
}
