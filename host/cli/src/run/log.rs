//! The controller's log.

use std::{env, io};

use anyhow::Context;
use tracing_subscriber::EnvFilter;

/// kube logs every failed attempt, where Tranche gives each reason once.
const DEFAULT_FILTER: &str = "warn,tranche=info,kube=off";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Sends the log to stderr.
pub fn start(format: LogFormat) -> anyhow::Result<()> {
    let filter = env::var(EnvFilter::DEFAULT_ENV).unwrap_or_else(|_| DEFAULT_FILTER.into());
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(filter).context("cannot read RUST_LOG")?)
        .with_target(false)
        .with_writer(io::stderr);
    match format {
        LogFormat::Text => {
            log.with_ansi(anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never).init()
        }
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(())
}
