//! Parses an expression, checks every name in it, and turns each read into a call of [`read::FUNCTION`].
//!
//! A call can fail with a cause, which a variable of the interpreter cannot, and is made only if it is reached.

use std::{collections::BTreeSet, mem, sync::Arc};

use cel::{
    Context, Env, IdedExpr, ParseErrors,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SelectExpr},
    parser::PrattParser,
};

use crate::{
    host::{Access, Host},
    library,
    read::{self, Read},
};

/// With [`MAX_DEPTH`], this bounds the stack that parsing, evaluating and dropping an expression need.
const MAX_BYTES: usize = 4096;
/// Of the syntax tree, with each variable written out.
const MAX_DEPTH: usize = 64;
/// The functions that are tried here if their argument is a literal.
const CONVERSIONS: [&str; 3] = ["duration", "timestamp", "semver"];

#[derive(Default)]
pub struct Expression {
    pub tree: IdedExpr,
    /// The variables and namespaces that it names, itself or through `variables`.
    pub uses: BTreeSet<&'static str>,
    depth: usize,
}

/// Compiles the expressions of one call.
pub struct Compiler<'a> {
    env: Arc<Env>,
    host: &'a dyn Host,
    /// Those so far, which are the ones that an expression may name.
    pub variables: Vec<(String, Expression)>,
    /// What the first argument of [`read::FUNCTION`] stands for.
    pub reads: Vec<Read>,
}

/// What is wrong, at a node of the tree.
struct Fault {
    node: u64,
    message: String,
}

impl<'a> Compiler<'a> {
    pub fn new(env: Arc<Env>, host: &'a dyn Host) -> Self {
        Compiler { env, host, variables: vec![], reads: vec![] }
    }

    /// Compiles an expression that may not use what it `lacks`. An error starts with the line and the column.
    pub fn compile(&mut self, source: &str, lacks: &[&str]) -> Result<Expression, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("it has more than {MAX_BYTES} bytes: move lists to params, and parts to variables"));
        }
        let mut tree = parse(source).map_err(|errors| syntax_error(&errors))?;
        let mut walk = Walk { compiler: self, lacks, bound: vec![], uses: BTreeSet::new(), deepest: 0 };
        match walk.node(&mut tree, 1) {
            Ok(()) => Ok(Expression { tree, uses: walk.uses, depth: walk.deepest }),
            Err(Fault { node, message }) => Err(placed(position(source, node).unwrap_or((1, 1)), &message)),
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, ParseErrors> {
    PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH as u16).parse(source)
}

fn placed((line, column): (usize, usize), message: &str) -> String {
    format!("line {line}, column {column}: {message}")
}

/// Later errors mostly follow from the first.
fn syntax_error(ParseErrors { errors }: &ParseErrors) -> String {
    let Some(first) = errors.first() else { return "it is not CEL".into() };
    match first.pos {
        (line @ 1.., column) => placed((line.unsigned_abs(), column.unsigned_abs()), &first.msg),
        _ => first.msg.clone(),
    }
}

/// Where a node is written. The parser tells that only along with an error, so it is given one after the end.
fn position(source: &str, node: u64) -> Option<(usize, usize)> {
    let spoilt = parse(&format!("{source}\n)")).err()?;
    let (offset, _) = spoilt.errors.first()?.source_info.as_ref()?.offset_for(node)?;
    let before = source.get(..offset as usize)?;
    Some((before.matches('\n').count() + 1, before.rsplit('\n').next()?.chars().count() + 1))
}

/// One pass over one expression.
struct Walk<'w, 'a> {
    compiler: &'w mut Compiler<'a>,
    lacks: &'w [&'w str],
    /// The variables of the loops around the node.
    bound: Vec<String>,
    uses: BTreeSet<&'static str>,
    deepest: usize,
}

impl Walk<'_, '_> {
    fn node(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), Fault> {
        let id = node.id;
        let here = |message| Fault { node: id, message };
        self.reach(depth).map_err(here)?;
        match &mut node.expr {
            Expr::Ident(name) if self.bound.contains(name) || self.compiler.env.types().find_type(name).is_some() => {}
            Expr::Ident(name) => node.expr = self.whole(name).map_err(here)?,
            Expr::Select(select) => match self.free_name(&select.operand).filter(|it| !select.test && has_fields(it)) {
                Some(holder) => {
                    let at_holder = |message| Fault { node: select.operand.id, message };
                    node.expr = self.field(holder, &select.field, depth).map_err(at_holder)?;
                }
                None => self.node(&mut select.operand, depth + 1)?,
            },
            Expr::Call(call) => {
                self.call(call, id, depth)?;
                if matches!(&*call, CallExpr { func_name, args, .. }
                    if CONVERSIONS.contains(&func_name.as_str()) && args.iter().all(|arg| literal(arg).is_some()))
                {
                    let tried = Context::with_env(self.compiler.env.clone()).resolve(node);
                    tried.map_err(|error| here(library::describe(&error)))?;
                }
            }
            Expr::Comprehension(it) => {
                self.nodes([&mut it.iter_range, &mut it.accu_init], depth)?;
                self.bound.extend([it.iter_var.clone(), it.accu_var.clone()]);
                self.nodes([&mut it.loop_cond, &mut it.loop_step, &mut it.result], depth)?;
                self.bound.truncate(self.bound.len() - 2);
            }
            Expr::List(list) => self.nodes(&mut list.elements, depth)?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(it) = &mut entry.expr {
                        self.nodes([&mut it.key, &mut it.value], depth)?;
                    }
                }
            }
            Expr::Struct(it) => return Err(here(format!("there is no type {}", it.type_name))),
            Expr::Unspecified => return Err(here("an expression is missing".into())),
            Expr::Literal(_) => {}
        }
        Ok(())
    }

    fn nodes<'n>(&mut self, nodes: impl IntoIterator<Item = &'n mut IdedExpr>, depth: usize) -> Result<(), Fault> {
        nodes.into_iter().try_for_each(|node| self.node(node, depth + 1))
    }

    fn reach(&mut self, depth: usize) -> Result<(), String> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { Err(format!("it is nested more than {MAX_DEPTH} levels deep")) } else { Ok(()) }
    }

    /// The name that a node is, unless a loop binds it.
    fn free_name<'n>(&self, node: &'n IdedExpr) -> Option<&'n str> {
        let Expr::Ident(name) = &node.expr else { return None };
        (!self.bound.contains(name)).then_some(name)
    }

    fn note(&mut self, name: &'static str) -> Result<(), String> {
        self.uses.insert(name);
        if self.lacks.contains(&name) { Err(format!("{name} cannot be used at this point")) } else { Ok(()) }
    }

    fn reading(&mut self, read: Read, mut args: Vec<IdedExpr>) -> CallExpr {
        let place = LiteralValue::Int((self.compiler.reads.len() as i64).into());
        self.compiler.reads.push(read);
        args.insert(0, IdedExpr { id: 0, expr: Expr::Literal(place) });
        CallExpr { func_name: read::FUNCTION.into(), target: None, args }
    }

    fn whole(&mut self, name: &str) -> Result<Expr, String> {
        match read::WHOLE.iter().find(|(known, _)| *known == name) {
            Some((_, read)) => Ok(Expr::Call(self.reading(*read, vec![]))),
            None if has_fields(name) => Err(format!("write {name} with a dot and a field: {}", self.fields_of(name))),
            None => {
                Err(format!("unknown variable {name}: there are site, rollout, progress, now, params and variables"))
            }
        }
    }

    fn fields_of(&self, holder: &str) -> String {
        let fixed = read::FIELDS.iter().filter(|it| it.0 == holder).map(|it| it.1);
        let defined = self.compiler.variables.iter().filter(|_| holder == "variables").map(|it| it.0.as_str());
        match fixed.chain(defined).collect::<Vec<_>>() {
            fields if fields.is_empty() => "none is defined before this".into(),
            fields => format!("it has {}", fields.join(", ")),
        }
    }

    fn field(&mut self, holder: &str, field: &str, depth: usize) -> Result<Expr, String> {
        if holder == "variables"
            && let Some(place) = self.compiler.variables.iter().position(|(name, _)| name == field)
        {
            let variable = &self.compiler.variables[place].1;
            let (uses, within) = (variable.uses.clone(), variable.depth);
            self.reach(depth + within)?;
            let noted = uses.into_iter().try_for_each(|name| self.note(name));
            noted.map_err(|why| format!("{why}, and variables.{field} needs it"))?;
            return Ok(Expr::Call(self.reading(Read::Variable(place), vec![])));
        }
        let Some(&(holder, _, read)) = read::FIELDS.iter().find(|it| (it.0, it.1) == (holder, field)) else {
            return Err(format!("{holder} has no field {field}: {}", self.fields_of(holder)));
        };
        self.note(holder)?;
        let call = Expr::Call(self.reading(read, vec![]));
        if !matches!(read, Read::Site | Read::Progress) {
            return Ok(call);
        }
        Ok(Expr::Select(SelectExpr {
            operand: IdedExpr { id: 0, expr: call }.into(),
            field: field.into(),
            test: false,
        }))
    }

    fn call(&mut self, call: &mut CallExpr, id: u64, depth: usize) -> Result<(), Fault> {
        let here = |message| Fault { node: id, message };
        // `sets.contains(a, b)` is parsed as a method of the variable `sets`.
        let namespace = call.target.as_deref().and_then(|target| self.free_name(target));
        let namespace = namespace.filter(|name| !is_variable(name)).map(String::from);
        match &namespace {
            Some(namespace) => (call.func_name, call.target) = (format!("{namespace}.{}", call.func_name), None),
            None => self.nodes(call.target.as_deref_mut(), depth)?,
        }
        self.nodes(&mut call.args, depth)?;

        let name = call.func_name.as_str();
        let reader = read::FUNCTIONS.into_iter().find(|it| name.split_once('.') == Some((it.0, it.1)));
        if let Some((namespace, _, counts, read)) = reader {
            if !counts.contains(&call.args.len()) {
                return Err(here(miscounted(call)));
            }
            self.note(namespace).and_then(|()| self.check_grant(read, &call.args)).map_err(here)?;
            *call = self.reading(read, mem::take(&mut call.args));
        } else if let Some((_, checked, _)) = library::CHECKED.iter().find(|(operator, ..)| *operator == name) {
            call.func_name = (*checked).into();
        } else if name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it)) {
            self.check_function(call).map_err(here)?;
        }
        Ok(())
    }

    fn check_function(&self, call: &CallExpr) -> Result<(), String> {
        let CallExpr { func_name: name, target, args } = call;
        let function = self.compiler.env.function(name).ok_or_else(|| format!("unknown function {name}"))?;
        let (is_method, count) = (target.is_some(), args.len() + usize::from(target.is_some()));
        if !function.overloads().any(|it| it.is_member_function() == is_method && it.arg_types().len() == count) {
            return Err(miscounted(call));
        }
        match args.last().and_then(literal).filter(|_| ["matches", "find"].contains(&name.as_str())) {
            Some(pattern) => library::with_regex(pattern, |_| ()).map_err(|error| library::describe(&error)),
            None => Ok(()),
        }
    }

    /// What only the evaluation tells is left to the host, which ends a call that goes beyond its grants.
    fn check_grant(&self, read: Read, args: &[IdedExpr]) -> Result<(), String> {
        let Some(first) = literal(&args[0]) else { return Ok(()) };
        let (access, grant, what) = match (read, literal(&args[1])) {
            (Read::HttpGet, _) => (Access::Http(first), "http", format!("GET on the endpoint {first}")),
            (Read::SpokeGet, _) => (Access::Spoke(first), "spokeReads", first.into()),
            (_, None) => (Access::Hub(first, None), "hubReads", first.into()),
            (_, Some("")) => (Access::Hub(first, Some("")), "hubReads", format!("{first} in all namespaces")),
            (_, Some(it)) => (Access::Hub(first, Some(it)), "hubReads", format!("{first} in the namespace {it}")),
        };
        if self.compiler.host.is_granted(&access) { Ok(()) } else { Err(format!("spec.grants.{grant} lacks {what}")) }
    }
}

fn has_fields(name: &str) -> bool {
    name == "variables" || read::FIELDS.iter().any(|it| it.0 == name)
}

fn is_variable(name: &str) -> bool {
    has_fields(name) || read::WHOLE.iter().any(|it| it.0 == name)
}

fn literal(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr { Some(text.inner()) } else { None }
}

fn miscounted(CallExpr { func_name, target, args }: &CallExpr) -> String {
    let (sort, plural) = (if target.is_some() { "method" } else { "function" }, if args.len() == 1 { "" } else { "s" });
    format!("there is no {sort} {func_name} that takes {} argument{plural}", args.len())
}
