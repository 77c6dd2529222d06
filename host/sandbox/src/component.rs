//! One compiled component: checking it, learning what it says of itself, and calling its hooks.

use std::sync::Arc;

use tranche_api::{
    Name, Time,
    plugin::{Grants, Limits},
};
use tranche_core::hook::{self, Call, Failure, Point, Question, Returned, Subject};
use wasmtime::{
    Engine, Store,
    component::{Component, Instance, InstancePre},
};

use crate::{
    LoadError,
    answer::{self, Raw, describe_error, printable},
    bindings::{PACKAGE, SERIES, action, metadata, report, select, validate},
    host::Host,
    log::Log,
    runtime::{self, Runtime},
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
    log: Arc<Log>,
}

/// Where the hooks of the points that a component names are among its exports.
#[derive(Default)]
struct Hooks {
    validate: Option<validate::GuestIndices>,
    select: Option<select::GuestIndices>,
    action: Option<action::GuestIndices>,
    report: Option<report::GuestIndices>,
}

impl Loaded {
    pub async fn new(runtime: &Runtime, Binary { bytes, digest }: Binary) -> Result<Loaded, LoadError> {
        let engine = runtime.engine.clone();
        let component = tokio::task::spawn_blocking(move || compile(&engine, &bytes)).await??;
        let pre = runtime.linker.instantiate_pre(&component).map_err(|e| LoadError::Import(describe_error(&e)))?;
        let metadata = metadata::GuestIndices::new(&pre).map_err(|_| LoadError::NoMetadata)?;

        let log = Arc::<Log>::default();
        let mut store = runtime.store(Host::new(blank_call(&digest), log.clone()));
        let described = runtime.run(runtime::time_limit(store.data()), async {
            let instance = pre.instantiate_async(&mut store).await?;
            Ok((instance, metadata.load(&mut store, &instance)?.call_describe(&mut store).await?))
        });
        let (instance, given) = described.await.map_err(|e| LoadError::Describe(runtime::failure(&e, store.data())))?;
        let description = description(digest, given)?;

        let mut hooks = Hooks::default();
        for point in &description.points {
            let found = hooks.find(*point, &pre, &mut store, &instance);
            found.map_err(|e| LoadError::MissingHook { point: point.name(), cause: describe_error(&e) })?;
        }
        Ok(Loaded { description, pre, hooks, log })
    }

    pub async fn call(&self, runtime: &Runtime, call: Call) -> Returned {
        let mut store = runtime.store(Host::new(call, self.log.clone()));
        let raw = runtime.run(runtime::time_limit(store.data()), self.ask(&mut store)).await;
        let mut host = store.into_data();
        let answer = raw.map_err(|e| runtime::failure(&e, &host)).and_then(|raw| answer::accept(raw, &mut host));
        host.finish(answer)
    }

    async fn ask(&self, store: &mut Store<Host>) -> wasmtime::Result<Raw> {
        let instance = &self.pre.instantiate_async(&mut *store).await?;
        Ok(match (&store.data().call.question, &self.hooks) {
            (Question::Validate, Hooks { validate: Some(hook), .. }) => {
                Raw::Validate(hook.load(&mut *store, instance)?.call_validate(store).await?)
            }
            (Question::Select(candidates), Hooks { select: Some(hook), .. }) => {
                let candidates: Vec<String> = candidates.iter().map(|name| name.as_str().into()).collect();
                Raw::Select(hook.load(&mut *store, instance)?.call_select(store, &candidates).await?)
            }
            (Question::Action(point, subjects), Hooks { action: Some(hook), .. }) => {
                let (point, subjects) = (point.name(), subjects.iter().map(subject).collect::<Vec<_>>());
                Raw::Action(hook.load(&mut *store, instance)?.call_act(store, point, &subjects).await?)
            }
            (Question::Report, Hooks { report: Some(hook), .. }) => {
                Raw::Report(hook.load(&mut *store, instance)?.call_report(store).await?)
            }
            _ => return Err(Failure::Invalid("it has no hook for the question".into()).into()),
        })
    }
}

impl Hooks {
    /// Finds the hook of a point, and checks its type against an instance.
    fn find(
        &mut self,
        point: Point,
        pre: &InstancePre<Host>,
        store: &mut Store<Host>,
        instance: &Instance,
    ) -> wasmtime::Result<()> {
        match point {
            Point::Validate => self.validate.insert(validate::GuestIndices::new(pre)?).load(store, instance).map(drop),
            Point::Select => self.select.insert(select::GuestIndices::new(pre)?).load(store, instance).map(drop),
            Point::Report => self.report.insert(report::GuestIndices::new(pre)?).load(store, instance).map(drop),
            Point::RolloutGate
            | Point::BatchGate
            | Point::ClusterGate
            | Point::FlightGate
            | Point::CompletionGate
            | Point::Inspect => Err(wasmtime::Error::msg("the WIT has no such hook")),
            Point::RolloutStart
            | Point::BeforeEnable
            | Point::ClusterStart
            | Point::ClusterApplied
            | Point::ClusterClose
            | Point::RolloutEnd => self.action.insert(action::GuestIndices::new(pre)?).load(store, instance).map(drop),
        }
    }
}

/// This blocks, for seconds if the component is large.
fn compile(engine: &Engine, bytes: &[u8]) -> Result<Component, LoadError> {
    // After the magic number come a version and a layer, which is 0 in a core module.
    match bytes {
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => return Err(LoadError::CoreModule),
        [0, b'a', b's', b'm', ..] => {}
        _ => return Err(LoadError::NotWasm),
    }
    let component = Component::from_binary(engine, bytes).map_err(|e| LoadError::Malformed(describe_error(&e)))?;
    let type_ = component.component_type();
    let names = type_.imports(engine).chain(type_.exports(engine)).map(|(name, _)| name);
    let is_ours = |name: &str| name.split_once('@').is_some_and(|(_, version)| version.starts_with(SERIES));
    match names.filter(|name| name.starts_with(PACKAGE)).find(|name| !is_ours(name)) {
        Some(name) => Err(LoadError::WitVersion(printable(name))),
        None => Ok(component),
    }
}

fn description(digest: Name, given: metadata::Description) -> Result<hook::Component, LoadError> {
    if given.batch_size == 0 {
        return Err(LoadError::Metadata("the batch size is 0: use at least 1".into()));
    }
    let mut points = given.points.iter().map(|name| point(name)).collect::<Result<Vec<_>, _>>()?;
    points.sort_unstable();
    points.dedup();
    let schema = given.settings_schema.as_deref().map(serde_json::from_str).transpose();
    Ok(hook::Component {
        digest,
        resolved: String::new(),
        name: short("name", given.name)?,
        version: short("version", given.version)?,
        settings_schema: schema.map_err(|e| LoadError::Metadata(format!("the settings schema is not JSON: {e}")))?,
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
    Point::ALL.into_iter().find(|point| point.name() == name).ok_or_else(|| LoadError::UnknownPoint(printable(name)))
}

pub fn grants(json: &str) -> Result<Grants, LoadError> {
    let mut unknown = None;
    let parser = &mut serde_json::Deserializer::from_str(json);
    let grants = serde_ignored::deserialize(parser, |path| unknown = Some(path.to_string()))
        .map_err(|e| LoadError::Metadata(printable(&format!("the grants are not in the shape of spec.grants: {e}"))))?;
    unknown.map_or(Ok(grants), |grant| Err(LoadError::UnknownGrant(printable(&grant))))
}

fn subject(subject: &Subject) -> action::Subject {
    action::Subject {
        cluster: subject.cluster.as_deref().map(Into::into),
        key: subject.key.clone(),
        state: subject.state.clone(),
        outcome: subject.outcome.map(|outcome| outcome.name().into()),
    }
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
        fleet: Default::default(),
        now: Time::UNIX_EPOCH,
        question: Question::Validate,
    }
}
