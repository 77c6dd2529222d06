//! Makes the folder of a new plugin.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use include_dir::{Dir, DirEntry, File, include_dir};
use tranche_api::labels;
use tranche_core::plugin::DEFAULTS;

use crate::Language;

/// The WIT and the SDK are links in it. Files that cargo or git would act on where they lie end in `.in`.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
/// What the templates call the plugin. It is a legal name, so that they can be linted as they are.
const PLACEHOLDER: &str = "plugin-name";

/// Why no plugin was made.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ScaffoldError {
    #[error(
        "{0:?} is not a legal name: use up to 63 lower-case letters, digits and '-', with a letter first and no '-' last"
    )]
    IllegalName(String),
    #[error("the name {0:?} is Tranche's own: choose another")]
    TakenName(String),
    #[error("{} is there already, and is not an empty folder: choose another name", .0.display())]
    Occupied(PathBuf),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

/// Makes the folder `name` in `parent`, with a plugin that builds and passes its test.
pub fn scaffold(parent: &Path, name: &str, language: Language) -> Result<(), ScaffoldError> {
    check_name(name)?;
    let folder = parent.join(name);
    check_vacant(&folder)?;
    let wit = if language == Language::Rust { "sdk/wit" } else { "wit" };
    for (layer, place) in [("common", ""), (<&str>::from(language), ""), ("wit", wit)] {
        for file in TEMPLATES.get_dir(layer).into_iter().flat_map(files) {
            let inner: PathBuf = file.path().iter().skip(1).collect();
            let inner = if inner.extension().is_some_and(|end| end == "in") { inner.with_extension("") } else { inner };
            let (path, text) = (folder.join(place).join(inner), String::from_utf8_lossy(file.contents()));
            write(&path, &text.replace(PLACEHOLDER, name)).map_err(|cause| ScaffoldError::Io(path, cause))?;
        }
    }
    Ok(())
}

/// The name must suit a Plugin, a crate, a Go module and an npm package.
fn check_name(name: &str) -> Result<(), ScaffoldError> {
    let is_label = labels::is_subdomain(name) && !name.contains('.') && name.len() <= labels::MAX_VALUE;
    if !is_label || !name.starts_with(|first: char| first.is_ascii_lowercase()) {
        return Err(ScaffoldError::IllegalName(name.into()));
    }
    if DEFAULTS.contains(&name) || name == "tranche-sdk" {
        return Err(ScaffoldError::TakenName(name.into()));
    }
    Ok(())
}

fn check_vacant(folder: &Path) -> Result<(), ScaffoldError> {
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()).map_err(|cause| (cause.kind(), cause)) {
        Ok(true) | Err((ErrorKind::NotFound, _)) => Ok(()),
        Ok(false) | Err((ErrorKind::NotADirectory, _)) => Err(ScaffoldError::Occupied(folder.into())),
        Err((_, cause)) => Err(ScaffoldError::Io(folder.into(), cause)),
    }
}

fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    let under = |entry: &'a DirEntry| match entry {
        DirEntry::Dir(folder) => files(folder),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(under).collect()
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}
