//! `tranche run`.

mod day0;
mod log;
mod port;

use std::{env, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use chrono::TimeDelta;
use clap::{ArgAction, builder::BoolishValueParser};
use itertools::Itertools;
use tokio::{
    runtime::{Builder, Handle, Runtime},
    signal::unix::{SignalKind, signal},
};
use tranche_api::labels;
use tranche_core::hub::JobImages;
use tranche_hub::{
    Config, Controller, Election, Health,
    serve::{self, Certificate, ListenAddress, Scrapes},
};
use tranche_sandbox::{Options, Sandbox};

use self::port::Port;

/// TALM's ports.
const METRICS_PORT: u16 = 8080;
const PROBE_PORT: u16 = 8081;

/// The longest that a flag may ask a rollout to wait.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
#[command(after_help = "Logs go to stderr. Set RUST_LOG=tranche=debug for more.", args_override_self = true)]
#[command(mut_args = go_switch)]
pub struct Args {
    #[command(flatten)]
    hub: HubArgs,
    /// Where to keep plugins' components for when their source is down [default: $XDG_CACHE_HOME/tranche/plugins, or
    /// ~/.cache/tranche/plugins]
    #[arg(long, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// The memory of all plugins' calls together, of which one plugin may use half
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(128..))]
    #[arg(default_value_t = Options::DEFAULT_MEMORY_MIB)]
    plugin_memory_mib: u32,
    /// The most that copies of those components may take on the hub, as ConfigMaps in the namespace of the pod or of
    /// the kubeconfig's context. With 0, none is made
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    component_copies_mib: u32,
    /// How long such a copy is kept once no Plugin and no rollout names it
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value = "10m")]
    component_copies_grace: humantime::Duration,
    /// How long clusters' labels and policy bindings must be unchanged before a rollout starts
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value_t = flag(Config::default().settle))]
    settle: humantime::Duration,
    /// The longest that a rollout waits for its clusters to settle
    #[arg(long, value_name = "DURATION", value_parser = wait, default_value_t = flag(Config::default().settle_limit))]
    settle_limit: humantime::Duration,
    /// Act only while holding TALM's Lease, so that no other replica and no TALM acts at the same time
    #[arg(long)]
    leader_elect: bool,
    /// The namespace of that Lease [default: the pod's]
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    leader_election_namespace: Option<String>,
    #[arg(long, value_name = "ADDRESS", help = address_help("/healthz and /readyz", PROBE_PORT))]
    health_probe_bind_address: Option<ListenAddress>,
    #[arg(long, value_name = "ADDRESS", help = address_help("/metrics", METRICS_PORT))]
    metrics_bind_address: Option<ListenAddress>,
    /// The folder with the tls.crt and tls.key for metrics [default: a self-signed certificate]
    #[arg(long, value_name = "FOLDER")]
    metrics_tls_cert_dir: Option<PathBuf>,
    /// Serve metrics with TLS 1.2 and 1.3, whatever TLS profile an OpenShift hub has
    #[arg(long)]
    skip_tls_profile: bool,
    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: log::LogFormat,
    #[command(flatten, next_help_heading = "Day 0")]
    day0: day0::Args,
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
    log::start(args.log_format)?;
    // One thread for the engine and its requests: to wake another for each reply costs more than the reply does.
    let runtime = Builder::new_current_thread().enable_all().build()?;
    // Plugins get threads of their own, so that no watch or withdrawal ever waits for one.
    let plugin_runtime = Runtime::new()?;
    let renewer = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(serve(args, plugin_runtime.handle().clone(), renewer.handle().clone()));
    // A plugin that is being compiled or called must not hold the exit up.
    plugin_runtime.shutdown_background();
    renewer.shutdown_background();
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args, plugin_runtime: Handle, renewer: Handle) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let lease_namespace = args.leader_elect.then(|| {
        let namespace = args.leader_election_namespace.or_else(tranche_hub::pod_namespace);
        namespace.context("outside a pod, --leader-elect needs --leader-election-namespace")
    });
    let lease_namespace = lease_namespace.transpose()?;
    let certificate = Certificate::new(args.metrics_tls_cert_dir)?;
    let probes = Port::claim("--health-probe-bind-address", args.health_probe_bind_address, PROBE_PORT).await?;
    let metrics = Port::claim("--metrics-bind-address", args.metrics_bind_address, METRICS_PORT).await?;
    let hub = tranche_hub::load_config(args.hub.kubeconfig.as_deref(), args.hub.context).await?;
    let election = lease_namespace.map(|namespace| Election::new(&hub, namespace, renewer)).transpose()?;
    let client = hub.client()?;
    let sandbox = Sandbox::with(Options { memory_mib: args.plugin_memory_mib, ..Options::default() });
    let sandbox = sandbox.context("cannot start the plugin sandbox")?;
    let config = Config {
        instance: hostname::get().context("cannot read the host name")?.to_string_lossy().into(),
        settle: TimeDelta::from_std(*args.settle)?,
        settle_limit: TimeDelta::from_std(*args.settle_limit)?,
        day0: args.day0.settings()?,
        job_images: JobImages {
            precache: env::var("PRECACHE_IMG").unwrap_or_default(),
            recovery: env::var("RECOVERY_IMG").unwrap_or_default(),
        },
        insecure_graph: env::var("INSECURE_GRAPH_CALL").is_ok_and(|value| value == "true"),
        ..Config::default()
    };
    let cache_folder = args.cache_dir.unwrap_or_else(default_cache_folder);

    let health = Arc::<Health>::default();
    if let Some(listener) = probes.open("probes").await? {
        tokio::spawn(serve::probes(listener, health.clone()));
    }
    if let Some(listener) = metrics.open("metrics").await? {
        tokio::spawn(Scrapes::new(&client, certificate, !args.skip_tls_profile, health.clone()).serve(listener));
    }
    let stop = async {
        let signal = tokio::select! {
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
        };
        tracing::info!("stopping on {signal}");
    };
    let (copies_bytes, copies_grace) = (u64::from(args.component_copies_mib) << 20, *args.component_copies_grace);
    Controller { client, sandbox, plugin_runtime, config, cache_folder, copies_bytes, copies_grace, election, health }
        .run(stop)
        .await;
    Ok(())
}

/// A fault in the flags as one line, without the usage. A pod's last line is often all that is read of its log.
pub fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    lines.map(str::trim).filter(|line| !line.is_empty()).join("; ")
}

/// Lets a switch be given as to a Go program: `--flag`, `--flag=true` or `--flag=false`.
fn go_switch(flag: clap::Arg) -> clap::Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = flag.action(ArgAction::Set).num_args(0..=1).require_equals(true).value_name("BOOL");
    flag.value_parser(BoolishValueParser::new())
        .default_value("false")
        .default_missing_value("true")
        .hide_possible_values(true)
}

fn address_help(what: &str, port: u16) -> String {
    format!("Where to serve {what}: HOST:PORT, :PORT, or 0 for nowhere [default: :{port}]")
}

fn namespace(text: &str) -> anyhow::Result<String> {
    anyhow::ensure!(labels::is_subdomain(text), "it is not the name of a namespace");
    Ok(text.into())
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
