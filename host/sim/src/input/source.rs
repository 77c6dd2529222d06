//! Finds the files behind a path and reads their text.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use walkdir::{DirEntry, WalkDir};

use super::{
    Fault, documents,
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
}

impl Source {
    /// Text that has no file. Relative paths in it start from the working directory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), path: None, folder: PathBuf::new(), text: text.into() }
    }

    /// Reads a file, every YAML and JSON file under a folder, or standard input for `-`.
    pub fn find(path: &Path) -> Result<Vec<Source>, Fault> {
        if !path.is_dir() {
            return Ok(vec![Source::open(path)?]);
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let mut files = vec![];
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
            match entry {
                Ok(entry) if is_manifest(&entry) => files.push(entry),
                // Editors leave hidden links to nothing beside the files that they have open.
                Err(error) if !error.path().is_some_and(is_hidden) => return Err(Fault::new(path.display(), error)),
                _ => {}
            }
        }
        let sizes = files.iter().filter_map(|file| Some(file.metadata().ok()?.len()));
        if sizes.fold(0, u64::saturating_add) > FOLDER_MIB << 20 {
            let message = format!("its manifests are larger than the limit of {FOLDER_MIB} MiB: name only some");
            return Err(Fault::new(path.display(), message));
        }
        files.iter().map(|file| Source::open(file.path())).collect()
    }

    /// Reads one file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Source, Fault> {
        if path == Path::new("-") {
            return Source::read("<stdin>", io::stdin());
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Fault::new(&name, error))?;
        check_size(&name, file.metadata().map_or(0, |metadata| metadata.len()))?;
        let folder = path.parent().unwrap_or(path).into();
        Ok(Source { path: path.canonicalize().ok(), folder, ..Source::read(&name, file)? })
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Reads its one document as a `T`. A fault gives the line and the field.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Fault> {
        let empty = Fault::new(&self.name, "is empty");
        match &documents(self)?[..] {
            [] => Err(empty),
            [(place, value)] => place.parse(value),
            [_, (second, _), ..] => Err(second.fault("a second document: this file takes one")),
        }
    }

    fn read(name: &str, reader: impl Read) -> Result<Source, Fault> {
        let mut bytes = vec![];
        let size =
            reader.take((FILE_MIB << 20) + 1).read_to_end(&mut bytes).map_err(|error| Fault::new(name, error))?;
        check_size(name, size as u64)?;
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        if damaged {
            let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            return Err(Fault::new(format!("{name}:{line}"), "not UTF-8: save the file as UTF-8"));
        }
        Ok(Source::new(name, text))
    }
}

fn check_size(name: &str, bytes: u64) -> Result<(), Fault> {
    if bytes > FILE_MIB << 20 {
        return Err(Fault::new(name, format!("larger than the limit of {FILE_MIB} MiB: split it")));
    }
    Ok(())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_manifest(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    entry.file_type().is_file() && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
