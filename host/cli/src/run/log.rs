//! The controller's log.

use std::{env, fmt, io};

use anyhow::Context;
use tracing::field::Field;
use tracing_subscriber::{
    EnvFilter,
    field::MakeExt,
    fmt::format::{self, Writer},
};

use crate::show::printable;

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
            let has_colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
            log.with_ansi(has_colour).fmt_fields(format::debug_fn(write_field).delimited(" ")).init()
        }
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(())
}

/// Messages and fields quote users and plugins, who must not be able to write a line of their own.
fn write_field(writer: &mut Writer, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = printable(&format!("{value:?}"));
    match field.name() {
        "message" => write!(writer, "{value}"),
        // These give the place in a dependency's source.
        name if name.starts_with("log.") => Ok(()),
        name => write!(writer, "{name}={value}"),
    }
}
