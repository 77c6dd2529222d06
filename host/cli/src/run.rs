//! `tranche run`.

use std::{env, io, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Context;
use chrono::TimeDelta;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tranche_hub::Config;
use tranche_sandbox::Sandbox;

/// kube logs every failed attempt, where Tranche gives each reason once.
const DEFAULT_LOG: &str = "warn,tranche=info,kube=off";

/// The longest that a flag may ask a rollout to wait.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
#[command(after_help = "Logs go to stderr. Set RUST_LOG=tranche=debug for more.")]
pub struct Args {
    #[command(flatten)]
    hub: HubArgs,
    /// Where to keep plugins' components for when their source is down [default: $XDG_CACHE_HOME/tranche/plugins, or
    /// ~/.cache/tranche/plugins]
    #[arg(long, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// How long clusters' labels and policy bindings must be unchanged before a rollout starts
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value_t = flag(Config::default().settle))]
    settle: humantime::Duration,
    /// The longest that a rollout waits for its clusters to settle
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value_t = flag(Config::default().settle_limit))]
    settle_limit: humantime::Duration,
}

#[derive(clap::Args)]
pub struct HubArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

/// Runs the controller until SIGINT or SIGTERM.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let filter = env::var(EnvFilter::DEFAULT_ENV).unwrap_or_else(|_| DEFAULT_LOG.into());
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(filter).context("cannot read RUST_LOG")?)
        .with_ansi(anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never)
        .with_target(false)
        .with_writer(io::stderr)
        .init();
    let runtime = tokio::runtime::Runtime::new()?;
    // Plugins get threads of their own, so that no watch or withdrawal ever waits for one.
    let guests = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(args, guests.handle().clone()));
    // A plugin that is being compiled or called must not hold the exit up.
    guests.shutdown_background();
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args, guests: tokio::runtime::Handle) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let client = tranche_hub::connect(args.hub.kubeconfig.as_deref(), args.hub.context).await?;
    let sandbox = Sandbox::new().context("cannot start the plugin sandbox")?;
    let config = Config {
        instance: hostname::get().context("cannot read the host name")?.to_string_lossy().into(),
        settle: TimeDelta::from_std(*args.settle)?,
        settle_limit: TimeDelta::from_std(*args.settle_limit)?,
        ..Config::default()
    };
    let cache_folder = args.cache_dir.unwrap_or_else(default_cache_folder);
    let signal = tokio::select! {
        never = tranche_hub::run(client, sandbox, guests, config, cache_folder) => match never {},
        _ = interrupt.recv() => "SIGINT",
        _ = terminate.recv() => "SIGTERM",
    };
    tracing::info!("stopping on {signal}");
    Ok(())
}

/// Never the shared temporary folder, where another user could plant what a tag is taken to stand for.
fn default_cache_folder() -> PathBuf {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    named.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("tranche/plugins")
}

fn wait(text: &str) -> anyhow::Result<humantime::Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(duration <= LONGEST_WAIT, "the most is {}", humantime::format_duration(LONGEST_WAIT));
    Ok(duration.into())
}

fn flag(wait: TimeDelta) -> humantime::Duration {
    wait.to_std().unwrap_or_default().into()
}
