//! Builds a plugin's source into a component, with its language's own tools.

mod go;
mod javascript;
mod rust;
mod tool;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use itertools::Itertools;
use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr, VariantNames};

/// What a build leaves in the plugin's folder.
pub const COMPONENT_FILE: &str = "plugin.wasm";

/// A language that plugins can be scaffolded and built in. A folder is tried for them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Language {
    Rust,
    Go,
    JavaScript,
}

/// Why a build gave no component.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum BuildError {
    #[error(
        "this is no plugin's folder, since it has none of {}: change to one, or make one with `tranche plugin new`",
        Language::iter().map(Language::manifest).join(", ")
    )]
    NoLanguage,
    #[error("{what} is missing: {remedy}")]
    Missing { what: &'static str, remedy: &'static str },
    #[error("{tool} failed ({status})")]
    Failed { tool: String, status: ExitStatus },
    #[error("cargo built no WebAssembly module: Cargo.toml needs crate-type = [\"cdylib\"] under [lib]")]
    NoModule,
    #[error("cannot make a component of the module: {0}")]
    Wrap(String),
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

impl Language {
    fn manifest(self) -> &'static str {
        match self {
            Language::Rust => "Cargo.toml",
            Language::Go => "go.mod",
            Language::JavaScript => "package.json",
        }
    }
}

/// Builds the plugin in `folder` into its [`COMPONENT_FILE`], which a failure leaves as it was. What the tools print
/// goes to standard error.
pub fn build(folder: &Path) -> Result<(), BuildError> {
    let language = Language::iter().find(|language| folder.join(language.manifest()).is_file());
    let scratch = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
    let output = scratch.path().join(COMPONENT_FILE);
    let component = match language.ok_or(BuildError::NoLanguage)? {
        Language::Rust => rust::build(folder),
        Language::Go => go::build(folder, &output),
        Language::JavaScript => javascript::build(folder, &output),
    }?;
    let path = folder.join(COMPONENT_FILE);
    fs::write(&path, component).map_err(at(&path))
}

fn read(path: &Path) -> Result<Vec<u8>, BuildError> {
    fs::read(path).map_err(at(path))
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> BuildError {
    |cause| BuildError::Io(path.into(), cause)
}

/// wit-component's errors keep their point for last.
fn cannot_wrap(error: impl Into<Box<dyn std::error::Error>>) -> BuildError {
    let error = error.into();
    BuildError::Wrap(std::iter::successors(Some(&*error), |error| error.source()).join(": "))
}
