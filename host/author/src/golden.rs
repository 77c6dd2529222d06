//! Golden cases: each `NAME.yaml` in a folder asks a question, and `NAME.golden` holds the expected transcript.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use similar::TextDiff;
use tranche_record::{ReadError, Recording};
use tranche_sim::input::{InputError, Source};

use crate::{Case, transcript::Transcript, yaml};

/// The folder, beside the cases, for the records of those that are saved.
const RECORDS: &str = "records";

/// Why cases cannot be checked or saved.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum GoldenError {
    #[error("{} has no cases: add one as NAME.yaml, with a point and manifests", .0.display())]
    NoCases(PathBuf),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    #[error("{}: {}", .0.display(), .1)]
    Record(PathBuf, ReadError),
    #[error("{} would not be found as a case: give a name such as tests/outage.yaml", .0.display())]
    NoCaseName(PathBuf),
    #[error("{} exists already: give another name, or delete it", .0.display())]
    Exists(PathBuf),
}

/// A case in a file.
pub struct Golden {
    /// The file.
    pub path: PathBuf,
    /// What it asks.
    pub asked: Asked,
}

/// What a case asks.
pub enum Asked {
    /// A question about manifests.
    Written(Box<Case>),
    /// A call that a hub recorded.
    Recorded(Box<Recording>),
}

/// The file of a case that is a recorded call.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedCase {
    record: PathBuf,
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

    fn read(path: PathBuf) -> Result<Golden, GoldenError> {
        let beside = |file: &PathBuf| path.with_file_name("").join(file);
        let (place, value) = Source::open(&path)?.document()?;
        let asked = if value.get("record").is_some() {
            let file = beside(&place.parse::<RecordedCase>(&value)?.record);
            let recording = Recording::from_json(Source::open(&file)?.text().as_bytes());
            Asked::Recorded(recording.map_err(|cause| GoldenError::Record(file, cause))?.into())
        } else {
            let mut case: Case = place.parse(&value)?;
            case.manifests = case.manifests.iter().map(beside).collect();
            Asked::Written(case.into())
        };
        Ok(Golden { path, asked })
    }

    /// Saves a recorded call as the case at `path`, which expects this transcript. Gives the files that it made, and
    /// replaces none.
    pub fn save(path: &Path, recording: &Recording, transcript: &Transcript) -> Result<Vec<PathBuf>, GoldenError> {
        let name = path.file_stem().and_then(|name| name.to_str()).filter(|_| is_case(path));
        let record = format!("{RECORDS}/{}.json", name.ok_or_else(|| GoldenError::NoCaseName(path.into()))?);
        let files = [
            (path.into(), yaml(&json!({ "record": record }))),
            (expected_file(path), yaml(transcript)),
            (path.with_file_name(&record), format!("{:#}\n", json!(recording))),
        ];
        if let Some((file, _)) = files.iter().find(|(file, _)| file.exists()) {
            return Err(GoldenError::Exists(file.clone()));
        }
        let folder = path.with_file_name(RECORDS);
        fs::create_dir_all(&folder).map_err(|cause| GoldenError::Io(folder, cause))?;
        let write = |(file, text): (PathBuf, String)| match fs::write(&file, text) {
            Ok(()) => Ok(file),
            Err(cause) => Err(GoldenError::Io(file, cause)),
        };
        files.into_iter().map(write).collect()
    }

    /// The file with the expected transcript.
    pub fn expected_file(&self) -> PathBuf {
        expected_file(&self.path)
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
        Ok(Some(diff(&file.to_string_lossy(), &expected, &actual)))
    }

    /// Expects this transcript from now on.
    pub fn update(&self, transcript: &Transcript) -> Result<(), GoldenError> {
        fs::write(self.expected_file(), yaml(transcript)).map_err(|cause| GoldenError::Io(self.expected_file(), cause))
    }
}

/// A unified diff from a text of this name to that of this run.
pub fn diff(name: &str, expected: &str, actual: &str) -> String {
    TextDiff::from_lines(expected, actual).unified_diff().header(name, "this run").to_string()
}

fn expected_file(case: &Path) -> PathBuf {
    case.with_extension("golden")
}

fn is_case(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && path.extension().is_some_and(|end| ["yaml", "yml"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}
