//! `tranche crds`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use tranche_sim::input::saved;

use crate::show::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Check that Tranche's CRDs accept all that those under this folder do. The exit status is 1 if they may not
    #[arg(long, value_name = "FOLDER")]
    check: Option<PathBuf>,
}

/// Prints the CRDs as one YAML stream, or the outcome of a check.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (text, code) = match args.check {
        Some(folder) => check(&folder)?,
        None => (serde_saphyr::to_string_multiple(&tranche_api::crds())?, ExitCode::SUCCESS),
    };
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` may stop early.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot print the CRDs"),
        _ => Ok(code),
    }
}

fn check(folder: &Path) -> anyhow::Result<(String, ExitCode)> {
    let (ours, mut lines, mut code) = (tranche_api::crds(), vec![], ExitCode::SUCCESS);
    for theirs in saved::crds(folder)? {
        let name = theirs.metadata.name.as_deref().unwrap_or_default();
        let shortfalls = match ours.iter().find(|ours| ours.metadata.name == theirs.metadata.name) {
            Some(ours) => tranche_hub::shortfalls(&theirs, ours),
            None => vec!["there is none of this name".into()],
        };
        if shortfalls.is_empty() {
            lines.push(format!("{name}: Tranche's accepts all that this does"));
        } else {
            lines.push(format!("{name}: in Tranche's,"));
            lines.extend(shortfalls.iter().map(|shortfall| format!("  {shortfall}")));
            code = ExitCode::FAILURE;
        }
    }
    Ok((lines.iter().map(|line| printable(line) + "\n").collect(), code))
}
