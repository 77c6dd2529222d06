//! Golden cases: each `NAME.yaml` in a folder asks a question, and `NAME.golden` holds the expected transcript.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde_json::Value;
use similar::TextDiff;
use tranche_sim::input::{InputError, Source};

use crate::{Case, transcript::Transcript, yaml};

/// Why cases cannot be checked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum GoldenError {
    #[error("{} has no cases: add one as NAME.yaml, with a point and manifests", .0.display())]
    NoCases(PathBuf),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

/// A case in a file.
pub struct Golden {
    /// The file.
    pub path: PathBuf,
    /// What it asks.
    pub case: Case,
}

impl Golden {
    /// The case in a file, or those in a folder. The folders under that are left for manifests.
    pub fn find(path: &Path) -> Result<Vec<Golden>, GoldenError> {
        if path.is_file() {
            return Ok(vec![Golden::read(path.into())?]);
        }
        let entries = fs::read_dir(path).and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
        let entries: Vec<PathBuf> = entries.map_err(|cause| GoldenError::Io(path.into(), cause))?;
        let cases: Vec<_> =
            entries.into_iter().filter(|path| is_case(path)).sorted().map(Golden::read).try_collect()?;
        if cases.is_empty() { Err(GoldenError::NoCases(path.into())) } else { Ok(cases) }
    }

    fn read(path: PathBuf) -> Result<Golden, InputError> {
        let mut case: Case = Source::open(&path)?.parse()?;
        case.manifests = case.manifests.iter().map(|manifest| path.with_file_name("").join(manifest)).collect();
        Ok(Golden { path, case })
    }

    /// The file with the expected transcript.
    pub fn expected_file(&self) -> PathBuf {
        self.path.with_extension("golden")
    }

    /// How the transcript differs from what is expected, if it does. Only values count, not how they are written.
    pub fn diff(&self, transcript: &Transcript) -> Result<Option<String>, GoldenError> {
        let (file, actual) = (self.expected_file(), yaml(transcript));
        let expected = if file.exists() { Source::open(&file)?.text().replace("\r\n", "\n") } else { String::new() };
        // A file that no longer parses, as after a merge, differs like any other, so that an update mends it.
        let values = |text: &str| Source::new("", text).parse::<Value>().ok();
        if values(&expected).is_some_and(|expected| Some(expected) == values(&actual)) {
            return Ok(None);
        }
        let diff = TextDiff::from_lines(&expected, &actual);
        Ok(Some(diff.unified_diff().header(&file.to_string_lossy(), "this run").to_string()))
    }

    /// Expects this transcript from now on.
    pub fn update(&self, transcript: &Transcript) -> Result<(), GoldenError> {
        fs::write(self.expected_file(), yaml(transcript)).map_err(|cause| GoldenError::Io(self.expected_file(), cause))
    }
}

fn is_case(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && path.extension().is_some_and(|end| ["yaml", "yml"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}
