//! Puts cases to one component, in the production sandbox.

mod call;
mod log;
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
use tranche_sandbox::{LoadError, Sandbox, StartError};
use tranche_sim::{
    Scene,
    input::{self, Fault, Faults, Input, Remarks},
    outside::{FakeOutside, Fakes},
    words::some,
};

pub use usage::Usage;

use crate::{Case, conduct::Conduct};
use call::Session;

/// The plugin's own Plugin, which is read before a case's manifests if it is there.
const PLUGIN_FILE: &str = "plugin.yaml";

/// Why a plugin was not called.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum BenchError {
    #[error("cannot start an async runtime: {0}")]
    Runtime(io::Error),
    #[error(transparent)]
    Sandbox(#[from] StartError),
    #[error("{0}")]
    Unreadable(String),
    #[error("{file}: {cause}")]
    Load { file: String, cause: LoadError },
    #[error(transparent)]
    Input(#[from] Faults),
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
}

/// What came of a case.
#[derive(Debug, Serialize)]
pub struct Trial {
    /// What the plugin did.
    #[serde(flatten)]
    pub conduct: Conduct,
    /// Its log.
    pub log: Vec<String>,
    /// What its calls used.
    pub usage: Usage,
    /// How the input was taken.
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// A component that is loaded, and can be asked. It blocks, so use it outside any async runtime.
pub struct Bench {
    runtime: Runtime,
    sandbox: Sandbox,
    source: Source,
    component: Component,
}

impl Bench {
    /// Loads the component in a file.
    pub fn new(file: &Path) -> Result<Bench, BenchError> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(BenchError::Runtime)?;
        let (sandbox, file) = (Sandbox::new()?, file.display().to_string());
        let source = Source { file: Some(file.clone()), ..Source::default() };
        let fetched = runtime.block_on(files().fetch(&source, None)).map_err(BenchError::Unreadable)?;
        let component = runtime.block_on(sandbox.describe(fetched.bytes));
        Ok(Bench { component: component.map_err(|cause| BenchError::Load { file, cause })?, runtime, sandbox, source })
    }

    /// What the component says of itself.
    pub fn component(&self) -> &Component {
        &self.component
    }

    /// Asks the case's question, on the terms of the Plugin in the working folder or among the manifests.
    pub fn run(&self, case: &Case) -> Result<Trial, BenchError> {
        self.check(case)?;
        let mut scene = Scene::new(&read(case)?, &case.clusters)?;
        let (name, spec) = self.plugin(&mut scene)?;
        let terms = self.terms(&name, spec, case, &scene)?;
        let planned = self.plan(case, &scene)?;
        if planned.is_empty() && case.point.is_about_clusters() {
            return Err(BenchError::NoClusters);
        }
        let mut session = Session::new(&self.sandbox, &scene, case, name, &terms, &planned);
        let log = log::capture(|| self.runtime.block_on(session.ask()));
        let (conduct, usage) = (session.conduct, session.usage);
        Ok(Trial { conduct, log, usage, remarks: scene.remarks })
    }

    fn check(&self, case: &Case) -> Result<(), BenchError> {
        if !self.component.points.contains(&case.point) {
            return Err(BenchError::NotCalled(case.point, self.component.points.clone()));
        }
        if case.outcome.is_some() && !case.point.is_closing() {
            return Err(BenchError::NeedlessOutcome);
        }
        Ok(())
    }

    fn plugin(&self, scene: &mut Scene) -> Result<(Name, PluginSpec), BenchError> {
        let wanted = self.component.name.clone();
        match (&scene.plugins[..], scene.plugins.iter().find(|(name, _)| *name == wanted)) {
            (_, Some(plugin)) | ([plugin], _) => Ok(plugin.clone()),
            ([], _) => {
                scene
                    .remarks
                    .notes
                    .push(format!("nothing is granted, since no {PLUGIN_FILE} or manifest has a Plugin"));
                Ok((wanted.into(), PluginSpec::default()))
            }
            (all, _) => Err(BenchError::SeveralPlugins { found: some(all.iter().map(|(name, _)| name)), wanted }),
        }
    }

    /// The terms that a hub would give the rollout, after the checks that it makes first.
    fn terms(&self, name: &Name, mut spec: PluginSpec, case: &Case, scene: &Scene) -> Result<CallConfig, BenchError> {
        spec.source = self.source.clone();
        spec.settings.extend(case.settings.clone());
        let mut user = User::default();
        if case.point != Point::Inspect {
            user.namespace = Some(&scene.cgu.metadata.namespace);
            user.overrides = scene.cgu.spec.plugins.iter().find(|used| used.name == *name).map(|used| &used.settings);
        }
        let mut terms = self.install(Installed::new(Ok(spec.clone())), user)?;
        terms.settings.extend(case.settings.clone());
        // No rollout whose overrides are off the schema gets past `validate`.
        if !matches!(case.point, Point::Validate | Point::Inspect) {
            self.load(&PluginSpec { settings: terms.settings.clone(), overridable: vec![], ..spec })?;
        }
        Ok(terms)
    }

    fn install(&self, mut plugin: Installed, user: User) -> Result<CallConfig, BenchError> {
        if let Ok(spec) = &plugin.spec {
            plugin.loaded(Ok(self.load(spec)?));
        }
        plugin.call_config(user).map_err(BenchError::Unavailable)
    }

    fn load(&self, spec: &PluginSpec) -> Result<Component, BenchError> {
        self.runtime.block_on(self.sandbox.load(spec, None, &files())).map_err(BenchError::Refused)
    }

    /// The clusters that the case names, or else those that Tranche's own selector finds for the rollout.
    fn plan(&self, case: &Case, scene: &Scene) -> Result<Vec<Name>, BenchError> {
        if !case.clusters.is_empty() || case.point == Point::Inspect {
            return Ok(case.clusters.iter().unique().cloned().collect());
        }
        let [selector, _] = DEFAULTS;
        let terms = self.install(Installed::by_default(selector), User::default())?;
        let case = Case { point: Point::Select, ..case.clone() };
        let mut session = Session::new(&self.sandbox, scene, &case, selector.into(), &terms, &[]);
        self.runtime.block_on(session.ask());
        match session.conduct.answers.pop() {
            Some(answer) if answer.reason.is_empty() => Ok(answer.details.clusters),
            answer => Err(BenchError::Selection(answer.unwrap_or_default().reason)),
        }
    }
}

/// An outside that has local files, and nothing else.
fn files() -> FakeOutside {
    FakeOutside::new(Fakes::default(), Time::UNIX_EPOCH)
}

fn read(case: &Case) -> Result<Input, Faults> {
    let own = Some(Path::new(PLUGIN_FILE)).filter(|file| file.exists());
    let paths = own.into_iter().chain(case.manifests.iter().map(AsRef::as_ref));
    Input::read(paths.map(input::Source::find).flatten_ok().collect::<Result<Vec<_>, Fault>>()?)
}
