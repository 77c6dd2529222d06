//! The rules of some of the lists, compiled, and what each comes to.

use std::{fmt, sync::Arc};

use cel::{ExecutionError, Value};
use tranche_sdk::Problem;

use crate::{
    compile::{Compiler, Expression},
    evaluate::{Cache, Inputs, Scope},
    host::Host,
    library,
    settings::{Entry, List, Settings},
};

const DEFAULT_POLL_SECONDS: u64 = 60;

pub struct Rules<'a> {
    inputs: Arc<Inputs>,
    rules: Vec<Rule<'a>>,
}

pub struct Rule<'a> {
    pub entry: &'a Entry,
    list: List,
    place: usize,
    expression: Expression,
    message: Option<Expression>,
}

/// Why a rule has no value.
#[derive(Debug)]
pub struct Failure {
    /// With the setting's path.
    pub message: String,
    /// Whether it ran into the limit on loops, as it is then likely to for every site.
    pub is_endless: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<'a> Rules<'a> {
    /// Compiles the variables and these lists, or finds the first problem of each expression.
    pub fn compile(settings: &'a Settings, lists: &[List], host: Arc<dyn Host>) -> Result<Self, Vec<Problem>> {
        let env = Arc::new(library::env());
        let (mut compiler, mut problems) = (Compiler::new(env.clone(), &*host), vec![]);
        let mut compile = |compiler: &mut Compiler, source: &str, lacks: &[&str], field: &dyn Fn() -> String| {
            compiler.compile(source, lacks).unwrap_or_else(|message| {
                problems.push(Problem { field: field(), message });
                Expression::default()
            })
        };
        for (place, entry) in settings.variables.iter().enumerate() {
            let variable = compile(&mut compiler, &entry.expression, &[], &|| path("variables", place, "expression"));
            compiler.variables.push((entry.name.clone(), variable));
        }
        let mut rules = vec![];
        for &list in lists {
            for (place, entry) in settings.entries(list).iter().enumerate() {
                let mut field = |source: &str, field: &str| {
                    compile(&mut compiler, source, list.lacks(), &|| path(list.name(), place, field))
                };
                let expression = field(&entry.expression, "expression");
                let message = entry.message_expression.as_deref().map(|source| field(source, "messageExpression"));
                rules.push(Rule { entry, list, place, expression, message });
            }
        }
        problems.extend(repeated(&settings.variables, "variables", "name"));
        problems.extend(repeated(&settings.conditions, "conditions", "type"));
        if !problems.is_empty() {
            return Err(problems);
        }
        let Compiler { variables, reads, .. } = compiler;
        let (params, cache) = (settings.params.clone(), Cache::default());
        let poll_millis = settings.poll_seconds.unwrap_or(DEFAULT_POLL_SECONDS) * 1000;
        Ok(Rules { inputs: Arc::new(Inputs { env, host, params, poll_millis, variables, reads, cache }), rules })
    }

    pub fn of(&self, list: List) -> impl Iterator<Item = &Rule<'a>> {
        self.rules.iter().filter(move |rule| rule.list == list)
    }

    pub fn scope(&self, site: Option<&str>) -> Scope {
        Scope::new(&self.inputs, site)
    }

    /// The first of a list's rules that is false. Those after it, or after one that fails, are not evaluated.
    pub fn first_unmet(&self, list: List, scope: &Scope) -> Result<Option<&Rule<'a>>, Failure> {
        for rule in self.of(list) {
            if !rule.holds(scope)? {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }
}

impl Rule<'_> {
    pub fn value(&self, scope: &Scope) -> Result<Value, Failure> {
        scope.evaluate(&self.expression).map_err(|error| self.failed("expression", &error))
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, Failure> {
        match self.value(scope)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(self.failure(&format!("it gives {}, not bool", library::type_name(&other)))),
        }
    }

    /// As in Kubernetes, `message` stands in for a `messageExpression` that fails or gives nothing, and `default` for
    /// that. The cause of a failure follows, since nothing else would show it.
    pub fn message(&self, scope: &Scope, default: &str) -> Result<String, Failure> {
        let plain = || self.entry.message.as_deref().unwrap_or(default).to_owned();
        let error = match self.message.as_ref().map(|message| scope.evaluate(message)) {
            Some(Ok(Value::String(text))) if !text.trim().is_empty() => return Ok(text.trim().into()),
            None | Some(Ok(Value::String(_))) => return Ok(plain()),
            Some(Ok(other)) => library::error(format!("it gives {}, not string", library::type_name(&other))),
            Some(Err(error)) => error,
        };
        match self.failed("messageExpression", &error) {
            failure if failure.is_endless => Err(failure),
            failure => Ok(format!("{} ({failure})", plain())),
        }
    }

    /// The message of a rule that is false.
    pub fn objection(&self, scope: &Scope) -> Result<String, Failure> {
        self.message(scope, &format!("failed expression: {}", self.source()))
    }

    /// Its expression, on one line.
    pub fn source(&self) -> String {
        self.entry.expression.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// A fault in what its expression gave.
    pub fn failure(&self, why: &str) -> Failure {
        self.failed("expression", &library::error(why))
    }

    fn failed(&self, field: &str, error: &ExecutionError) -> Failure {
        Failure {
            message: format!("{}: {}", path(self.list.name(), self.place, field), library::describe(error)),
            is_endless: matches!(error, ExecutionError::IterationBudgetExceeded { .. }),
        }
    }
}

fn path(list: &str, place: usize, field: &str) -> String {
    format!("settings.{list}[{place}].{field}")
}

fn repeated(entries: &[Entry], list: &str, field: &str) -> Vec<Problem> {
    let later = entries.iter().enumerate().filter(|(place, it)| entries[..*place].iter().any(|e| e.name == it.name));
    let problem = |(place, entry): (usize, &Entry)| Problem {
        field: path(list, place, field),
        message: format!("{} is given twice", entry.name),
    };
    later.map(problem).collect()
}
