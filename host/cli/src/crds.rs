//! `tranche crds`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde_json::Value;

use crate::show::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Check that Tranche's CRDs accept all that those in this folder do. The exit status is 1 if they may not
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
    for theirs in read(folder)? {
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

/// The CRDs in a folder's YAML and JSON files.
fn read(folder: &Path) -> anyhow::Result<Vec<Crd>> {
    let files = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = files.with_context(|| format!("cannot read the folder {folder:?}"))?;
    files.retain(|file| file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"));
    files.sort();
    let mut crds = vec![];
    for file in files {
        crds.extend(read_file(&file).with_context(|| format!("cannot read {file:?}"))?);
    }
    anyhow::ensure!(!crds.is_empty(), "the folder {folder:?} has no CustomResourceDefinition in a YAML or JSON file");
    Ok(crds)
}

/// A file may hold several documents, and lists as `kubectl get` prints them.
fn read_file(file: &Path) -> anyhow::Result<Vec<Crd>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(file)?)
        .map_err(|error| anyhow::anyhow!(printable(&error.without_snippet().to_string())))?;
    let objects =
        documents.iter().flat_map(|it| it["items"].as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    let crds = objects.filter(|object| object["kind"] == "CustomResourceDefinition");
    Ok(crds.map(|crd| serde_json::from_value(crd.clone())).collect::<Result<_, _>>()?)
}
