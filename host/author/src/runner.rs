//! Runs cases on one component, in the production sandbox.

mod call;
mod log;
mod objects;
mod plan;
mod usage;

use std::{io, path::Path};

use itertools::Itertools;
use serde::Serialize;
use tokio::runtime::{Builder, Runtime};
use tranche_api::{
    Name, Time,
    plugin::{PluginSpec, Source},
};
use tranche_core::{
    hook::{Component, Point},
    outside::Outside,
    plugin::{CallConfig, DEFAULTS, Installed, Unavailable, User},
};
use tranche_record::{Recording, ReplayError, Replayed};
use tranche_sandbox::{LoadError, Sandbox, StartError};
use tranche_sim::{
    CallFixture,
    input::{self, Input, InputError, InputErrors, Remarks},
    outside::{FakeOutside, Fakes},
    text::some,
};

pub use usage::CaseUsage;

use crate::{Case, transcript::Transcript};
use call::CaseRun;

/// The plugin's own Plugin, which is read before a case's manifests if it is there.
const PLUGIN_FILE: &str = "plugin.yaml";

/// Why a plugin was not called.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum RunError {
    #[error("cannot start an async runtime: {0}")]
    Runtime(io::Error),
    #[error(transparent)]
    Sandbox(#[from] StartError),
    #[error("{0}")]
    Unreadable(String),
    #[error("{file}: {cause}")]
    Load { file: String, cause: LoadError },
    #[error(transparent)]
    Input(#[from] InputErrors),
    #[error("of the Plugins {found}, none is named {wanted} as the component is: keep one")]
    SeveralPlugins { found: String, wanted: String },
    #[error("a hub would refuse the Plugin: {0}")]
    Refused(LoadError),
    #[error("the plugin {0}")]
    Unavailable(Unavailable),
    #[error("the plugin is not called at {}: use one of {}", .0.name(), .1.iter().map(|it| it.name()).join(", "))]
    NotCalled(Point, Vec<Point>),
    #[error("only cluster-close and rollout-end have an outcome: leave it out")]
    NeedlessOutcome,
    #[error("the rollout's clusters cannot be selected: {0}")]
    Selection(String),
    #[error("the rollout selects no cluster, so nothing would be asked: name some, or add ManagedClusters")]
    NoClusters,
    #[error("an object of the case cannot be made: {0}")]
    Object(String),
    #[error("the case's results: {0}")]
    Results(String),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

/// What came of a case.
#[derive(Debug, Serialize)]
pub struct CaseResult {
    /// What the plugin did.
    #[serde(flatten)]
    pub transcript: Transcript,
    /// Its log.
    pub log: Vec<String>,
    /// What its calls used.
    pub usage: CaseUsage,
    /// How the input was taken.
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// A component that is loaded, and can be asked. It blocks, so use it outside any async runtime.
pub struct Runner {
    runtime: Runtime,
    sandbox: Sandbox,
    source: Source,
    component: Component,
}

impl Runner {
    /// Loads the component in a file.
    pub fn new(file: &Path) -> Result<Runner, RunError> {
        let (runtime, sandbox, file) = (runtime()?, Sandbox::new()?, file.display().to_string());
        let source = Source { file: Some(file.clone()), ..Source::default() };
        let fetched = runtime.block_on(files().fetch(&source, None)).map_err(RunError::Unreadable)?;
        let component = runtime.block_on(sandbox.describe(fetched.bytes));
        Ok(Runner { component: component.map_err(|cause| RunError::Load { file, cause })?, runtime, sandbox, source })
    }

    /// Loads a plugin that is built in.
    pub fn builtin(name: &str) -> Result<Runner, RunError> {
        let (runtime, sandbox) = (runtime()?, Sandbox::new()?);
        let source = Source { builtin: Some(name.into()), ..Source::default() };
        let spec = PluginSpec { source: source.clone(), ..PluginSpec::default() };
        // With a pin, nothing of the spec is checked, and a built-in plugin heeds no pin.
        let component = runtime.block_on(sandbox.load(&spec, Some(""), &files()));
        let component = component.map_err(|cause| RunError::Load { file: name.into(), cause })?;
        Ok(Runner { runtime, sandbox, source, component })
    }

    /// What the component says of itself.
    pub fn component(&self) -> &Component {
        &self.component
    }

    /// Asks the case's question, as configured by the Plugin in the working folder or among the manifests.
    pub fn run(&self, case: &Case) -> Result<CaseResult, RunError> {
        self.check(case)?;
        let mut fixture = CallFixture::new(&read(case)?, &case.clusters)?;
        let (name, spec) = self.plugin(&mut fixture)?;
        let config = self.config(&name, spec, case, &fixture)?;
        let planned = self.plan(case, &fixture)?;
        if planned.is_empty() && case.point.is_about_clusters() {
            return Err(RunError::NoClusters);
        } else if case.point == Point::ClusterGate && planned.iter().all(|it| case.results.clusters().contains(it)) {
            return Err(RunError::Results("every cluster has started, so none would be asked about".into()));
        }
        plan::store(&mut fixture, case, &planned).map_err(RunError::Results)?;
        objects::add(&mut fixture, case, &name, &planned).map_err(RunError::Object)?;
        let mut run = CaseRun::new(&self.sandbox, &fixture, case, name, &config, &planned);
        let ((), log) = log::capture(|| self.runtime.block_on(run.execute()));
        let (transcript, usage) = (run.transcript, run.usage);
        Ok(CaseResult { transcript, log, usage, remarks: fixture.remarks })
    }

    /// Repeats a recorded call. The record has its grants and settings, so no Plugin is read.
    pub fn replay(&self, recording: &Recording) -> Result<CaseResult, RunError> {
        self.check_point(recording.point())?;
        let replay = tranche_record::replay(&self.sandbox, &self.component, recording);
        let (replayed, log) = log::capture(|| self.runtime.block_on(replay));
        let Replayed { transcript, usage: used, warnings } = replayed?;
        let mut usage = CaseUsage::within(recording.limits());
        usage.add(used);
        Ok(CaseResult { transcript, log, usage, remarks: Remarks { warnings, notes: vec![] } })
    }

    fn check_point(&self, point: Point) -> Result<(), RunError> {
        let points = &self.component.points;
        if points.contains(&point) { Ok(()) } else { Err(RunError::NotCalled(point, points.clone())) }
    }

    fn check(&self, case: &Case) -> Result<(), RunError> {
        self.check_point(case.point)?;
        if case.outcome.is_some() && !case.point.is_closing() {
            return Err(RunError::NeedlessOutcome);
        }
        Ok(())
    }

    fn plugin(&self, fixture: &mut CallFixture) -> Result<(Name, PluginSpec), RunError> {
        let wanted = self.component.name.clone();
        match (&fixture.plugins[..], fixture.plugins.iter().find(|(name, _)| *name == wanted)) {
            (_, Some(plugin)) | ([plugin], _) => Ok(plugin.clone()),
            ([], _) => {
                fixture
                    .remarks
                    .notes
                    .push(format!("nothing is granted, since no {PLUGIN_FILE} or manifest has a Plugin"));
                Ok((wanted.into(), PluginSpec::default()))
            }
            (all, _) => Err(RunError::SeveralPlugins { found: some(all.iter().map(|(name, _)| name)), wanted }),
        }
    }

    /// The configuration that a hub would give the rollout, after the checks that it makes first.
    fn config(
        &self,
        name: &Name,
        mut spec: PluginSpec,
        case: &Case,
        fixture: &CallFixture,
    ) -> Result<CallConfig, RunError> {
        spec.source = self.source.clone();
        spec.settings.extend(case.settings.clone());
        let mut user = User::default();
        if case.point != Point::Inspect {
            user.namespace = Some(&fixture.cgu.metadata.namespace);
            user.overrides = fixture.cgu.spec.plugins.iter().find(|used| used.name == *name).map(|used| &used.settings);
        }
        let mut config = self.install(Installed::new(Ok(spec.clone())), user)?;
        config.settings.extend(case.settings.clone());
        // No rollout whose overrides are off the schema gets past `validate`.
        if !matches!(case.point, Point::Validate | Point::Inspect) {
            self.load(&PluginSpec { settings: config.settings.clone(), overridable: vec![], ..spec })?;
        }
        Ok(config)
    }

    fn install(&self, mut plugin: Installed, user: User) -> Result<CallConfig, RunError> {
        if let Ok(spec) = &plugin.spec {
            plugin.loaded(Ok(self.load(spec)?));
        }
        plugin.call_config(user).map_err(RunError::Unavailable)
    }

    fn load(&self, spec: &PluginSpec) -> Result<Component, RunError> {
        self.runtime.block_on(self.sandbox.load(spec, None, &files())).map_err(RunError::Refused)
    }

    /// The clusters that the case names, or else those that Tranche's own selector finds for the rollout.
    fn plan(&self, case: &Case, fixture: &CallFixture) -> Result<Vec<Name>, RunError> {
        if !case.clusters.is_empty() || case.point == Point::Inspect {
            return Ok(case.clusters.iter().unique().cloned().collect());
        }
        let [selector, _] = DEFAULTS;
        let config = self.install(Installed::by_default(selector), User::default())?;
        let case = Case { point: Point::Select, ..case.clone() };
        let mut run = CaseRun::new(&self.sandbox, fixture, &case, selector.into(), &config, &[]);
        self.runtime.block_on(run.execute());
        match run.transcript.answers.pop() {
            Some(answer) if answer.reason.is_empty() => Ok(answer.details.clusters),
            answer => Err(RunError::Selection(answer.unwrap_or_default().reason)),
        }
    }
}

fn runtime() -> Result<Runtime, RunError> {
    Builder::new_current_thread().enable_all().build().map_err(RunError::Runtime)
}

/// An outside that has local files, and nothing else.
fn files() -> FakeOutside {
    FakeOutside::new(Fakes::default(), Time::UNIX_EPOCH)
}

fn read(case: &Case) -> Result<Input, InputErrors> {
    let own = Some(Path::new(PLUGIN_FILE)).filter(|file| file.exists());
    let paths = own.into_iter().chain(case.manifests.iter().map(AsRef::as_ref));
    Input::read(paths.map(input::Source::find).flatten_ok().collect::<Result<Vec<_>, InputError>>()?)
}
