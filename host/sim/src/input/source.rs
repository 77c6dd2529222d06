//! Finds the files behind a path and reads their text.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

use super::{
    InputError, Place, documents,
    limits::{FILE_MIB, FOLDER_MIB},
};

/// The text of one file, or of standard input.
#[derive(Debug)]
pub struct Source {
    pub(crate) name: String,
    /// The file's canonical path.
    pub(crate) path: Option<PathBuf>,
    /// What relative paths in it start from.
    pub(super) folder: PathBuf,
    pub(super) text: String,
    /// Whether it was found in a folder, where not every file is a manifest.
    pub(super) is_from_folder: bool,
}

impl Source {
    /// Text that has no file. Relative paths in it start from the working directory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), path: None, folder: PathBuf::new(), text: text.into(), is_from_folder: false }
    }

    /// Reads a file, every YAML and JSON file under a folder, or standard input for `-`.
    pub fn find(path: &Path) -> Result<Vec<Source>, InputError> {
        if !path.is_dir() {
            return Ok(vec![Source::open(path)?]);
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let mut files = vec![];
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && has_manifest_extension(entry.path()) => files.push(entry),
                Err(error) if !hides_nothing(&error) => return Err(InputError::new(path.display(), error)),
                _ => {}
            }
        }
        let sizes = files.iter().filter_map(|file| Some(file.metadata().ok()?.len()));
        if sizes.fold(0, u64::saturating_add) > FOLDER_MIB << 20 {
            let message = format!("its manifests are larger than the limit of {FOLDER_MIB} MiB: name only some");
            return Err(InputError::new(path.display(), message));
        }
        files.iter().map(|file| Ok(Source { is_from_folder: true, ..Source::open(file.path())? })).collect()
    }

    /// Reads one file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Source, InputError> {
        if path == Path::new("-") {
            return Source::read("<stdin>", io::stdin());
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| InputError::new(&name, error))?;
        check_size(&name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        let folder = path.parent().unwrap_or(path).into();
        Ok(Source { path: path.canonicalize().ok(), folder, ..Source::read(&name, file)? })
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Reads its one document as a `T`. A fault gives the line and the field.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, InputError> {
        self.document().and_then(|(place, value)| place.parse(&value))
    }

    /// Its one document, and where that stands.
    pub fn document(self) -> Result<(Place, Value), InputError> {
        let empty = InputError::new(&self.name, "is empty");
        let mut documents = documents(self)?.into_iter();
        match (documents.next(), documents.next()) {
            (first, None) => first.ok_or(empty),
            (_, Some((second, _))) => Err(second.error("a second document: this file takes one")),
        }
    }

    fn read(name: &str, reader: impl Read) -> Result<Source, InputError> {
        let mut bytes = vec![];
        let size =
            reader.take((FILE_MIB << 20) + 1).read_to_end(&mut bytes).map_err(|error| InputError::new(name, error))?;
        check_size(name, size as u64)?;
        // As for kubectl, a byte-order mark may say that it is UTF-16, and bytes that are not UTF-8 are replaced.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Source::new(name, text))
    }
}

fn check_size(name: &str, bytes: u64) -> Result<(), InputError> {
    if bytes > FILE_MIB << 20 {
        return Err(InputError::new(name, format!("larger than the limit of {FILE_MIB} MiB: split it")));
    }
    Ok(())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether no manifest is missed for an error: a link leads back up, or leads nowhere and is not named like one.
fn hides_nothing(error: &walkdir::Error) -> bool {
    let is_dangling = error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound);
    error.loop_ancestor().is_some()
        || error.path().is_some_and(|path| is_hidden(path) || (is_dangling && !has_manifest_extension(path)))
}
