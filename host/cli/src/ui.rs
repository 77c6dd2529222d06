//! `tranche ui`.

mod steering;

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::Context;
use itertools::Itertools;
use tokio::runtime::Runtime;
use tranche_api::{Name, object::Body};
use tranche_core::operator::Summary;
use tranche_hub::CguClient;
use tranche_sim::input::{self, Input, saved::SavedHub};
use tranche_ui::{Baseline, Live, Objects, Recording, Server, Source, Viewer};

use crate::{
    show,
    simulate::{self, ScenarioArgs},
    target::{self, Reader, RolloutSource, Session},
};

const DEMO: &str = include_str!("ui/demo.yaml");

#[derive(clap::Args)]
#[command(
    after_help = "The rollouts of every namespace are shown, unless -n names one.",
    mut_group("ScenarioArgs", |group| group.requires("simulation"))
)]
pub struct Args {
    /// Show a simulated night of 3,500 sites, not the hub
    #[arg(long, group = "simulation", conflicts_with_all = ["filename", "kubeconfig", "context"])]
    demo: bool,
    /// Show a simulation of these files or folders of manifests, not the hub
    #[arg(long, value_name = "PATH", num_args = 1.., group = "simulation")]
    #[arg(conflicts_with_all = ["filename", "kubeconfig", "context"])]
    simulate: Vec<PathBuf>,
    /// Compare a campaign with what `tranche plan -o json` printed for it
    #[arg(long, value_name = "FILE")]
    plan: Vec<PathBuf>,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    origin: RolloutSource,
    #[command(flatten, next_help_heading = "Scenario (flags override the file)")]
    scenario: ScenarioArgs,
}

/// Serves the page until the process is ended.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let port = args.port;
    let server = Server::bind(port).with_context(|| format!("cannot listen on port {port}; give another --port"))?;
    let baselines = args.plan.iter().map(baseline).try_collect()?;
    let (source, runtime) = if args.demo || !args.simulate.is_empty() {
        (simulation(&args)?, Runtime::new()?.into())
    } else {
        match args.origin.open()? {
            Reader::File { path, namespace, saved } => (copy(path, namespace, saved)?, Runtime::new()?.into()),
            Reader::Hub(session) => (hub(&session, args.origin.scope.is_unnarrowed())?, session.runtime),
        }
    };
    anstream::eprintln!("Open this address, and paste the key. Keep the key to yourself. Press Ctrl-C to stop.");
    show::print(&format!("Address: {}\nKey:     {}", server.address()?, server.key()))?;
    match runtime.block_on(server.run(Viewer { source, baselines, program: show::program() }))? {}
}

fn baseline(path: &PathBuf) -> anyhow::Result<Baseline> {
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&text)
        .with_context(|| format!("{} is not the output of tranche plan -o json", path.display()))
}

fn simulation(args: &Args) -> anyhow::Result<Source> {
    let found: Vec<_> = args.simulate.iter().map(|path| input::Source::find(path)).try_collect()?;
    let sources = found.into_iter().flatten().chain(args.demo.then(|| input::Source::new("the demo", DEMO)));
    let input = Input::read_in(args.origin.scope.namespace.clone(), sources)?;
    let scenario = args.scenario.load(&input)?;
    anstream::eprintln!("Playing the simulation...");
    let (recording, remarks) = Recording::play(&input, &scenario)?;
    anstream::eprint!("{}", simulate::text::remarks(&remarks, false)?);
    Ok(Source::Simulation(recording))
}

fn copy(path: PathBuf, namespace: Option<Name>, saved: SavedHub) -> anyhow::Result<Source> {
    if saved.campaigns.is_empty() {
        saved.rollouts()?;
    }
    let campaigns = saved.campaigns.iter().filter_map(|it| match &it.body {
        Body::Campaign(campaign) => target::last_heard(campaign),
        _ => None,
    });
    let at = saved.cgus.iter().filter_map(|cgu| Summary::last_heard(cgu)).chain(campaigns).max();
    let objects = Objects::saved(saved, namespace.as_ref())?;
    Ok(Source::Saved { name: path.display().to_string(), objects, at: at.unwrap_or_else(show::now) })
}

/// A watch would retry in silence, so the first list is made here, where it can say what is wrong.
fn hub(session: &Session, all_namespaces: bool) -> anyhow::Result<Source> {
    let user = session.user()?;
    let namespace = match session.list(all_namespaces) {
        Ok(_) => session.within(all_namespaces),
        Err(error) if all_namespaces && session.list(false).is_ok() => {
            show::warn(&format!("only the namespace {} is shown: {error:#}", session.namespace));
            session.namespace.clone()
        }
        Err(error) => return Err(error),
    };
    let (_entered, steer) = (session.runtime.enter(), session.in_namespace(session.namespace.clone()));
    Ok(Source::Hub(Live::start(CguClient(session.client.0.clone()), user, namespace, Box::new(steer))))
}
