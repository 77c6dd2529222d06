//! `tranche plugin`.

mod inspect;
mod registry;
mod replay;
mod revoke;
mod run;
mod test;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use strum::VariantNames;
use tranche_author::{BuildError, COMPONENT_FILE, Language, Runner};

use crate::show::{print, printable};

const AFTER_HELP: &str = "\
All but `new`, `pull` and `revoke` work in a plugin's folder, and build it first unless they are given a component.

Exit status: 0 if all is well, 1 if the plugin does not compile, crashes, is denied or fails a test, 2 for bad input. \
For `replay`, 0 means the recorded answer and 1 another.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    command: PluginCommand,
}

#[derive(clap::Subcommand)]
enum PluginCommand {
    /// Make a folder with a plugin that builds and passes its test
    New {
        /// The name of the plugin, and of its folder
        name: String,
        /// The language to write it in
        #[arg(long, default_value = "rust", value_parser = language())]
        lang: Language,
    },
    /// Build the plugin in this folder into plugin.wasm
    Build,
    /// Show what a component says of itself: its hooks, the grants it asks for, and its settings
    Inspect(inspect::Args),
    /// Call one hook on manifests, and show all that it did
    Run(Box<run::Args>),
    /// Check the plugin against its golden cases
    Test(test::Args),
    /// Repeat a call that a hub recorded, and say whether the answer is the same
    Replay(replay::Args),
    /// Upload a component to a registry
    Push(registry::Push),
    /// Download a component from a registry
    Pull(registry::Pull),
    /// Stop a component from running on the hub, and name what it leaves open
    Revoke(revoke::Args),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TextOrJson {
    Text,
    Json,
}

fn language() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(Language::VARIANTS).try_map(|name| name.parse::<Language>())
}

/// Runs one of the commands.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let passed = match args.command {
        PluginCommand::New { name, lang } => new(&name, lang).map(|()| true),
        PluginCommand::Build => build().map(|()| true),
        PluginCommand::Inspect(args) => inspect::run(args).map(|()| true),
        PluginCommand::Run(args) => run::run(*args),
        PluginCommand::Test(args) => test::run(args),
        PluginCommand::Replay(args) => replay::run(args),
        PluginCommand::Push(args) => registry::push(args).map(|()| true),
        PluginCommand::Revoke(args) => revoke::run(args).map(|()| true),
        PluginCommand::Pull(args) => registry::pull(args).map(|()| true),
    };
    match passed {
        Ok(passed) => Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        Err(error) if matches!(error.downcast_ref(), Some(BuildError::Failed { .. })) => {
            anstream::eprintln!("error: {error}");
            Ok(ExitCode::FAILURE)
        }
        Err(error) => anyhow::bail!(printable_lines(&format!("{error:#}"))),
    }
}

fn new(name: &str, language: Language) -> anyhow::Result<()> {
    tranche_author::scaffold(Path::new(""), name, language)?;
    let install = if language == Language::JavaScript { "  npm install\n" } else { "" };
    print(&format!("Made the folder {name}. Next:\n  cd {name}\n{install}  tranche plugin test"))
}

fn build() -> anyhow::Result<()> {
    let component = Runner::new(&component(None)?)?.component().clone();
    print(&format!("Built {} {} into {COMPONENT_FILE}, {}", component.name, component.version, component.digest))
}

/// The component that is given, or else a fresh build: an old one would pass tests that the source fails.
fn component(given: Option<PathBuf>) -> Result<PathBuf, BuildError> {
    given.map_or_else(|| tranche_author::build(Path::new(".")).map(|()| COMPONENT_FILE.into()), Ok)
}

/// Escapes all that is not plain text, but for the ends of lines.
fn printable_lines(text: &str) -> String {
    text.lines().map(printable).join("\n")
}

/// YAML that is safe to print, indented to lie under a key.
fn nested_yaml(value: &impl serde::Serialize) -> String {
    tranche_author::yaml(value).lines().map(|line| format!("  {}", printable(line))).join("\n")
}
