//! The functions that read nothing: CEL's own, the extensions that Kubernetes has, and comparisons that check types.

use std::{cell::RefCell, cmp::Ordering, collections::BTreeMap, sync::Arc};

use cel::{
    DeclarationError, Env, ExecutionError, RuntimeOptions, Value,
    common::{
        ast::operators,
        functions::Function,
        types::{CelBool, CelInt, CelString, DYN_TYPE, Kind, STRING_TYPE, Type},
        value::{CowVal, Val},
    },
    extensions::{self, Lists},
    objects::Opaque,
};
use regex_lite::Regex;
use semver::Version;

/// How often the loops of one expression may go round, together.
pub const MAX_ITERATIONS: u32 = 100_000;

/// Each operator that is replaced, and the function that takes its place. No source can spell these names.
///
/// Kubernetes refuses `site.labels[?'hold'] != 'yes'` and `condition.status != false` when it checks types. The crate
/// has no type checker, and would find both always true, so that a gate would stand open.
pub const CHECKED: [(&str, &str, Function); 3] = [
    (operators::EQUALS, "@equals", |args| equals(&args).map(boolean)),
    (operators::NOT_EQUALS, "@differs", |args| equals(&args).map(|it| boolean(!it))),
    (operators::IN, "@isIn", |args| is_in(&args).map(boolean)),
];

const SEMVER: &str = "semver";

type Arguments<'b, 'v> = [CowVal<'b, 'v>];

pub fn env() -> Env {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS.into()));
    declare(&mut env).expect("no function is declared twice");
    env
}

/// An error in these words alone.
pub fn error(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error("", message)
}

pub fn describe(error: &ExecutionError) -> String {
    match error {
        ExecutionError::FunctionError { function, message } if function.is_empty() => message.clone(),
        ExecutionError::FunctionError { function, message } => format!("{function}: {message}"),
        ExecutionError::NoSuchKey(key) => format!("no such key: {key}"),
        ExecutionError::NoSuchOverload(it) if let ("_._", [holder, _]) = (it.function(), it.argument_types()) => {
            format!("a field is read of {holder}, which has none")
        }
        ExecutionError::NoSuchOverload(it) if let ("_?._", [holder, _]) = (it.function(), it.argument_types()) => {
            format!("an optional field is read of {holder}, which has none: test what may be absent with == null first")
        }
        ExecutionError::IterationBudgetExceeded { limit } => format!("its loops go round more than {limit} times"),
        other => other.to_string(),
    }
}

/// How two keys are ordered; `None` if they have no order.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (as_version(left), as_version(right)) {
        (Some(left), Some(right)) => Some(left.cmp_precedence(right)),
        _ if *left == Value::Null => None,
        _ => left.partial_cmp(right),
    }
}

pub fn type_name(value: &Value) -> String {
    match value {
        Value::Opaque(it) => it.runtime_type_name().into(),
        Value::Float(_) => "double".into(),
        other => other.type_of().to_string(),
    }
}

pub fn text<'a>(value: &'a CowVal) -> Result<&'a str, ExecutionError> {
    let mistyped = || error(format!("a string is expected, not {}", value.get_type().name()));
    value.downcast_ref::<CelString>().map(CelString::inner).ok_or_else(mistyped)
}

/// Uses a pattern, which is compiled once for all sites.
pub fn with_regex<T>(pattern: &str, work: impl FnOnce(&Regex) -> T) -> Result<T, ExecutionError> {
    thread_local!(static COMPILED: RefCell<BTreeMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            let regex =
                Regex::new(pattern).map_err(|why| error(format!("{pattern:?} is no regular expression: {why}")));
            compiled.insert(pattern.into(), regex?);
        }
        Ok(work(&compiled[pattern]))
    })
}

fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::sets)?;
    env.add_library(Lists::default().with_max_range_size(MAX_ITERATIONS as usize))?;
    for (_, name, function) in CHECKED {
        env.add_overload(name, name, vec![DYN_TYPE, DYN_TYPE], function)?;
    }

    env.add_overload("matches", "matches", vec![STRING_TYPE, STRING_TYPE], matches)?;
    env.add_member_overload("matches", "string.matches", STRING_TYPE, vec![STRING_TYPE], matches)?;
    env.add_member_overload("find", "string.find", STRING_TYPE, vec![STRING_TYPE], find)?;

    env.add_overload(SEMVER, SEMVER, vec![STRING_TYPE], semver)?;
    env.add_overload("isSemver", "isSemver", vec![STRING_TYPE], |args| {
        Ok(boolean(Version::parse(text(&args[0])?).is_ok()))
    })?;
    let methods: [(&str, usize, Function); 6] = [
        ("major", 0, |args| number(version(&args[0])?.major)),
        ("minor", 0, |args| number(version(&args[0])?.minor)),
        ("patch", 0, |args| number(version(&args[0])?.patch)),
        ("compareTo", 1, |args| Ok(CowVal::owned(CelInt::from(precedence(&args)? as i64)))),
        ("isLessThan", 1, |args| Ok(boolean(precedence(&args)?.is_lt()))),
        ("isGreaterThan", 1, |args| Ok(boolean(precedence(&args)?.is_gt()))),
    ];
    methods.into_iter().try_for_each(|(name, count, function)| {
        let others: Vec<_> = (0..count).map(|_| Type::new_opaque_type(SEMVER)).collect();
        env.add_member_overload(name, name, Type::new_opaque_type(SEMVER), others, function)
    })
}

fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::owned(CelBool::from(value))
}

fn number<'b, 'v>(value: u64) -> Result<CowVal<'b, 'v>, ExecutionError> {
    Ok(CowVal::owned(CelInt::from(i64::try_from(value).map_err(error)?)))
}

/// Whether two values could be equal. Anything may be null, but an optional.
fn are_comparable(left: &dyn Val, right: &dyn Val) -> bool {
    let is_number = |it: &Type| matches!(it.kind(), Kind::Int | Kind::UInt | Kind::Double);
    let may_be = |null: &Type, other: &Type| null.kind() == Kind::NullType && other.name() != "optional_type";
    let (left, right) = (left.get_type(), right.get_type());
    left.name() == right.name() || (is_number(left) && is_number(right)) || may_be(left, right) || may_be(right, left)
}

fn incomparable(left: &dyn Val, right: &dyn Val) -> ExecutionError {
    let names = [left, right].map(|it| it.get_type().name());
    let remedy = if names.contains(&"optional_type") { ": use orValue() or hasValue()" } else { "" };
    error(format!("cannot compare {} with {}{remedy}", names[0], names[1]))
}

fn equals(args: &Arguments) -> Result<bool, ExecutionError> {
    let (left, right) = (&*args[0], &*args[1]);
    if are_comparable(left, right) { Ok(left.equals(right)) } else { Err(incomparable(left, right)) }
}

fn is_in(args: &Arguments) -> Result<bool, ExecutionError> {
    let (wanted, holder) = (&*args[0], &*args[1]);
    let Some((container, iterable)) = holder.as_container().zip(holder.as_iterable()) else {
        return Err(error(format!("`in` takes a list or a map, not {}", holder.get_type().name())));
    };
    let (mut members, mut unlike) = (iterable.iter(), None);
    while let Some(member) = members.next() {
        if are_comparable(wanted, member) {
            return container.contains(wanted);
        }
        unlike = Some(member);
    }
    unlike.map_or(Ok(false), |member| Err(incomparable(wanted, member)))
}

fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let subject = text(&args[0])?;
    with_regex(text(&args[1])?, |regex| boolean(regex.is_match(subject)))
}

fn find<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let subject = text(&args[0])?;
    let found = with_regex(text(&args[1])?, |regex| regex.find(subject).map_or("", |it| it.as_str()))?;
    Ok(CowVal::owned(CelString::from(found.to_owned())))
}

#[derive(Debug, PartialEq, Eq)]
struct Semver(Version);

impl Opaque for Semver {
    fn runtime_type_name(&self) -> &str {
        SEMVER
    }
}

fn semver<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = text(&args[0])?;
    let version = Version::parse(text).map_err(|why| error(format!("{text:?} is no semantic version: {why}")))?;
    // Build metadata is no part of a version's precedence, and so none of its equality.
    let version = Version { build: semver::BuildMetadata::EMPTY, ..version };
    Ok(CowVal::Owned(Box::<dyn Val>::try_from(Value::Opaque(Arc::new(Semver(version))))?))
}

fn as_version(value: &Value) -> Option<&Version> {
    let Value::Opaque(opaque) = value else { return None };
    opaque.downcast_ref().map(|Semver(version)| version)
}

fn version(value: &CowVal) -> Result<Version, ExecutionError> {
    as_version(&Value::try_from(&**value)?).cloned().ok_or_else(|| error("a semver is expected"))
}

fn precedence(args: &Arguments) -> Result<Ordering, ExecutionError> {
    Ok(version(&args[0])?.cmp_precedence(&version(&args[1])?))
}
