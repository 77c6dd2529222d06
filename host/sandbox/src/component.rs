//! One compiled component: checking it, learning what it says of itself, and calling its hooks.

use std::{io, sync::Arc};

use rustix::io::Errno;
use tranche_api::{
    Name, Time,
    plugin::{Grants, Limits, PluginSpec},
};
use tranche_core::{
    hook::{self, Answer, Call, Failure, Point, Problem, Question, Returned},
    outside::Outside,
};
use wasmtime::{
    OutOfMemory,
    component::{Component, InstancePre},
};

use crate::{
    LoadError, Usage,
    answer::{self, describe_error, printable},
    bindings::{PACKAGES, metadata},
    hooks::Hooks,
    host::{Host, LastSites},
    log::Log,
    runtime::{self, Runtime},
    schema::Schema,
    source::Binary,
};

/// Several Plugins may share a component, so it describes itself under limits of its own.
const DESCRIBE_MEMORY_MIB: u32 = 256;
/// For its name and its version.
const MAX_NAME: usize = 128;

pub struct Loaded {
    pub description: hook::Component,
    pre: InstancePre<Host>,
    hooks: Hooks,
    schema: Option<Schema>,
    log: Arc<Log>,
    last_sites: Arc<LastSites>,
}

impl Loaded {
    pub async fn new(
        runtime: &Runtime,
        Binary { bytes, digest }: Binary,
        is_builtin: bool,
    ) -> Result<Loaded, LoadError> {
        let component = compile(runtime, &bytes, is_builtin).await?;
        drop(bytes);
        let pre = runtime.linker.instantiate_pre(&component).map_err(|e| LoadError::Import(describe_error(&e)))?;
        let metadata = metadata::GuestIndices::new(&pre).map_err(|_| LoadError::NoMetadata)?;

        let log = Arc::<Log>::default();
        let mut store = runtime.store(Host::new(blank_call(&digest), None, log.clone(), Arc::default()));
        let described = runtime.run(store.data().budget.clock(), async {
            let instance = pre.instantiate_async(&mut store).await?;
            Ok((instance, metadata.load(&mut store, &instance)?.call_describe(&mut store).await?))
        });
        let (instance, mut given) = described.await.map_err(|e| describe_failure(&e, store.data()))?;
        let schema = match given.settings_schema.take() {
            Some(text) => Some(Schema::new(text).await?),
            None => None,
        };
        let mut description = description(digest, given, schema.as_ref())?;

        let mut hooks = Hooks::default();
        for point in &description.points {
            let found = hooks.find(*point, &pre, &mut store, &instance);
            found.map_err(|e| LoadError::MissingHook { point: point.name(), cause: describe_error(&e) })?;
        }
        if schema.is_some() && !hooks.validates() {
            description.points.insert(0, Point::Validate);
        }
        Ok(Loaded { description, pre, hooks, schema, log, last_sites: Arc::default() })
    }

    /// Checks a Plugin's own settings. A rollout may yet give those that are overridable.
    pub async fn check_settings(&self, spec: &PluginSpec) -> Result<(), LoadError> {
        let Some(schema) = &self.schema else { return Ok(()) };
        let faults = schema.faults(&spec.settings, &spec.overridable).await?;
        if faults.is_empty() { Ok(()) } else { Err(LoadError::Settings(printable(&faults.join("; ")))) }
    }

    pub async fn call(&self, runtime: &Runtime, call: Call, outside: Arc<dyn Outside>) -> (Returned, Usage) {
        let (Question::Validate, Some(schema)) = (&call.question, &self.schema) else {
            return self.run(runtime, call, outside).await;
        };
        let Ok(faults) = schema.faults(&call.settings, &[]).await else {
            return (Err(Failure::Crashed("its settings could not be checked".into())).into(), Usage::default());
        };
        let problem = |fault| Problem {
            field: "spec.plugins".into(),
            message: format!("the settings of plugin {} do not fit its schema: {fault}", call.plugin),
        };
        let mut problems: Vec<_> = faults.into_iter().map(problem).collect();
        let (mut returned, usage) = match self.hooks.validates() {
            true => self.run(runtime, call, outside).await,
            false => (Ok(Answer::Validate(vec![])).into(), Usage::default()),
        };
        // A hook that fails on unfit settings would only hide the cause.
        if !problems.is_empty() {
            if let Ok(Answer::Validate(own)) = returned.answer {
                problems.extend(own);
            }
            returned.answer = Ok(Answer::Validate(problems));
        }
        (returned, usage)
    }

    async fn run(&self, runtime: &Runtime, call: Call, outside: Arc<dyn Outside>) -> (Returned, Usage) {
        let mut store = runtime.store(Host::new(call, Some(outside), self.log.clone(), self.last_sites.clone()));
        let raw = runtime.run(store.data().budget.clock(), async {
            let instance = self.pre.instantiate_async(&mut store).await?;
            self.hooks.ask(&mut store, &instance).await
        });
        let raw = raw.await;
        let mut host = store.into_data();
        let answer = raw.map_err(|e| runtime::failure(&e, &host)).and_then(|raw| answer::accept(raw, &mut host));
        let usage = host.budget.usage();
        (host.finish(answer), usage)
    }
}

async fn compile(runtime: &Runtime, bytes: &[u8], is_builtin: bool) -> Result<Component, LoadError> {
    // After the magic number come a version and a layer, which is 0 in a core module.
    match bytes {
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => return Err(LoadError::CoreModule),
        [0, b'a', b's', b'm', ..] => {}
        _ => return Err(LoadError::NotWasm),
    }
    let engine = &runtime.engine;
    let component = runtime.lanes.compile(engine, bytes, is_builtin).await?;
    let type_ = component.component_type();
    type_.imports(engine).chain(type_.exports(engine)).try_for_each(|(name, _)| check_version(name))?;
    Ok(component)
}

/// That the system has no memory or files to spare is no fault of the component.
fn describe_failure(error: &wasmtime::Error, host: &Host) -> LoadError {
    match error.is::<Errno>() || error.is::<io::Error>() || error.is::<OutOfMemory>() {
        true => LoadError::Host(describe_error(error)),
        false => LoadError::Describe(runtime::failure(error, host)),
    }
}

fn check_version(interface: &str) -> Result<(), LoadError> {
    let known = PACKAGES.into_iter().find(|(package, _)| interface.split('/').next() == Some(package));
    let Some((package, ours)) = known else { return Ok(()) };
    let (_, version) = interface.split_once('@').unwrap_or_default();
    if ours.strip_suffix('x').map_or(version == ours, |series| version.starts_with(series)) {
        return Ok(());
    }
    Err(LoadError::WitVersion { interface: printable(interface), package, ours })
}

fn description(
    digest: Name,
    given: metadata::Description,
    schema: Option<&Schema>,
) -> Result<hook::Component, LoadError> {
    if given.batch_size == 0 {
        return Err(LoadError::Metadata("the batch size is 0: use at least 1".into()));
    }
    let mut points = given.points.iter().map(|name| point(name)).collect::<Result<Vec<_>, _>>()?;
    points.sort_unstable();
    points.dedup();
    Ok(hook::Component {
        digest,
        resolved: String::new(),
        name: short("name", given.name)?,
        version: short("version", given.version)?,
        settings_schema: schema.map(|schema| (*schema.json).clone()),
        wants: grants(&given.grants)?,
        points,
        batch_size: given.batch_size as usize,
    })
}

fn short(what: &str, text: String) -> Result<String, LoadError> {
    if (1..=MAX_NAME).contains(&text.len()) {
        return Ok(printable(&text));
    }
    Err(LoadError::Metadata(format!("the {what} has {} bytes: use 1 to {MAX_NAME}", text.len())))
}

fn point(name: &str) -> Result<Point, LoadError> {
    name.parse().map_err(|_| LoadError::UnknownPoint(printable(name)))
}

pub fn grants(json: &str) -> Result<Grants, LoadError> {
    let mut unknown = None;
    let parser = &mut serde_json::Deserializer::from_str(json);
    let grants = serde_ignored::deserialize(parser, |path| unknown = Some(path.to_string()))
        .map_err(|e| LoadError::Metadata(printable(&format!("the grants are not in the shape of spec.grants: {e}"))))?;
    unknown.map_or(Ok(grants), |grant| Err(LoadError::UnknownGrant(printable(&grant))))
}

/// The context in which a component describes itself: no rollout, no clusters and no grants.
fn blank_call(digest: &Name) -> Call {
    Call {
        plugin: digest.clone(),
        digest: digest.clone(),
        grants: Grants::default(),
        limits: Limits { memory_mib: DESCRIBE_MEMORY_MIB, ..Limits::default() },
        settings: Default::default(),
        dry_run: true,
        cgu: None,
        spokes: Default::default(),
        progress: Default::default(),
        timers: Default::default(),
        kept: Default::default(),
        earlier: Default::default(),
        fleet: Default::default(),
        now: Time::UNIX_EPOCH,
        question: Question::Validate,
    }
}
