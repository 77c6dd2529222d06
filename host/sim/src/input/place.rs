//! Where in the input a value was written.

use std::{cell::OnceCell, fmt, path::Path, rc::Rc};

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::Spanned;

use super::{
    InputError, Source,
    yaml::{self, Outline},
};

/// A file whose lines can be looked up. Finding them costs a second parse, which clean input never pays.
pub struct File {
    source: Source,
    outlines: OnceCell<Vec<Spanned<Outline>>>,
}

impl File {
    pub fn new(source: Source) -> Rc<File> {
        Rc::new(File { source, outlines: OnceCell::new() })
    }
}

#[derive(Clone)]
enum PathStep {
    Key(String),
    Index(String),
}

/// A field of an object in a file, or a command-line flag.
#[derive(Clone)]
pub struct Place {
    /// The file, and which of its documents.
    document: Option<(Rc<File>, usize)>,
    steps: Vec<PathStep>,
    /// How many of the steps only lead to the object, which may be an item of a list.
    to_object: usize,
}

impl Place {
    pub(super) fn document(file: &Rc<File>, index: usize) -> Place {
        Place { document: Some((file.clone(), index)), steps: vec![], to_object: 0 }
    }

    /// A flag, with its dashes.
    pub fn flag(name: &str) -> Place {
        Place { document: None, steps: vec![PathStep::Key(name.into())], to_object: 0 }
    }

    /// A field of the mapping here. A flag has no parts, so it stays as it is.
    pub fn key(&self, key: &str) -> Place {
        self.step(PathStep::Key(key.into()))
    }

    /// An entry of the list here.
    pub fn index(&self, index: usize) -> Place {
        self.step(PathStep::Index(index.to_string()))
    }

    fn step(&self, step: PathStep) -> Place {
        let mut place = self.clone();
        place.steps.extend(self.document.is_some().then_some(step));
        place
    }

    /// The same place, as the object from which fields are named.
    pub(crate) fn into_object(self) -> Place {
        Place { to_object: self.steps.len(), ..self }
    }

    /// What a relative path written here starts from.
    pub fn folder(&self) -> &Path {
        self.document.as_ref().map_or(Path::new(""), |(file, _)| &file.source.folder)
    }

    /// Whether it is in any file.
    pub(crate) fn is_in_file(&self) -> bool {
        self.document.is_some()
    }

    /// Whether it is in a file that was found in a folder, and so was not itself asked for.
    pub(super) fn is_from_folder(&self) -> bool {
        self.document.as_ref().is_some_and(|(file, _)| file.source.is_from_folder)
    }

    /// Whether it is in the file that has this canonical path.
    pub(super) fn is_in(&self, path: &Path) -> bool {
        self.document.as_ref().is_some_and(|(file, _)| file.source.path.as_deref() == Some(path))
    }

    /// The field's path within its object, such as `spec.clusters[2]`.
    pub fn field(&self) -> String {
        let steps = self.steps[self.to_object..].iter().enumerate().map(|(position, step)| match step {
            PathStep::Key(key) if position == 0 => key.clone(),
            PathStep::Key(key) => format!(".{key}"),
            PathStep::Index(index) => format!("[{index}]"),
        });
        steps.collect()
    }

    /// The file and line of one of this object's fields, such as `spec.clusters[2]`.
    pub(crate) fn line_of(&self, field: &str) -> String {
        if !self.is_in_file() {
            return self.to_string();
        }
        let steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
        steps.fold(self.clone(), |place, step| place.key(step)).into_object().to_string()
    }

    /// What is wrong here.
    pub fn error(&self, message: impl fmt::Display) -> InputError {
        InputError::new(self, message)
    }

    /// Reads the value that was written here as a `T`. A fault names the field within it.
    pub fn parse<T: DeserializeOwned>(&self, value: &Value) -> Result<T, InputError> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let field = error.path().iter().fold(self.clone(), |place, segment| match segment {
                Segment::Seq { index } => place.index(*index),
                Segment::Map { key } | Segment::Enum { variant: key } => place.key(key),
                Segment::Unknown => place,
            });
            field.error(error.inner())
        })
    }

    fn line(&self) -> Option<u64> {
        let (file, index) = self.document.as_ref()?;
        let outlines = || yaml::parse_manifests(&file.source).map(|(documents, _)| documents).unwrap_or_default();
        let document = file.outlines.get_or_init(outlines).get(*index)?;
        let path = self.steps.iter().map(|(PathStep::Key(step) | PathStep::Index(step))| step.as_str());
        document.value.line(path).or(Some(document.referenced.line()))
    }
}

/// `file:line: field`, less the parts that it lacks.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = self.field();
        let Some((file, _)) = &self.document else { return f.write_str(&field) };
        f.write_str(&file.source.name)?;
        if let Some(line) = self.line() {
            write!(f, ":{line}")?;
        }
        if field.is_empty() { Ok(()) } else { write!(f, ": {field}") }
    }
}
