//! `tranche crds`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Context;

/// Prints the CRDs as one YAML stream.
pub fn run() -> anyhow::Result<ExitCode> {
    let yaml = serde_saphyr::to_string_multiple(&tranche_api::crds())?;
    match io::stdout().write_all(yaml.as_bytes()) {
        // A reader such as `head` may stop early.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot print the CRDs"),
        _ => Ok(ExitCode::SUCCESS),
    }
}
