//! A recorded call, and how it is stored: as JSON, which a PluginCall holds in gzip in base64.

use std::{
    io::{self, BufWriter, Read, Write},
    mem,
};

use base64::prelude::*;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};
use tranche_api::{Key, Name, Time, plugin::Limits, plugin_call::PluginCallSpec};
use tranche_core::hook::{Component, Point};

use crate::{input::Input, tape::Replies};

/// The version of the format. Authors keep records as test cases, so add only fields that have defaults, which leaves
/// this as it is.
pub const FORMAT: u32 = 1;
/// The most that a PluginCall's `data` has, which is a quarter of what a hub stores in one object.
const MAX_DATA_BYTES: usize = 384 << 10;
/// The most JSON in that.
const MAX_JSON_BYTES: usize = 16 << 20;

/// All that one call was given, and what it answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Recording {
    pub(crate) format: u32,
    /// The component that was called.
    pub component: ComponentId,
    /// What it answered, as [`Transcript::answer`](crate::transcript::Transcript::answer) gives it.
    pub answer: Value,
    /// Whether it was stopped at its time limit.
    pub(crate) timed_out: bool,
    pub(crate) cut: Vec<Part>,
    pub(crate) input: Input,
    pub(crate) replies: Replies,
}

/// Names a component.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is that field of `Component`")]
pub struct ComponentId {
    pub name: String,
    pub version: String,
    pub digest: Name,
}

impl From<&Component> for ComponentId {
    fn from(Component { name, version, digest, .. }: &Component) -> ComponentId {
        ComponentId { name: name.clone(), version: version.clone(), digest: digest.clone() }
    }
}

/// A part that can be left out of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Part {
    Status,
    Clusters,
    Views,
    Replies,
}

/// Why a record cannot be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ReadError {
    #[error("the record has format {0}, and this tranche reads format {FORMAT}: use the release that recorded it")]
    Format(u32),
    #[error("the record has only its summary, since the call was too large to keep")]
    TooLarge,
    #[error("the record is damaged: {0}")]
    Damaged(String),
    #[error("the record is damaged, or from a later release: {0}")]
    Unreadable(String),
}

impl Recording {
    /// Reads the record in a PluginCall.
    pub fn unpack(spec: &PluginCallSpec) -> Result<Recording, ReadError> {
        check_format(spec.format)?;
        if spec.data.is_empty() {
            return Err(if spec.cut.is_empty() {
                ReadError::Damaged("it has no spec.data".into())
            } else {
                ReadError::TooLarge
            });
        }
        // An editor or a mail program may have folded the line.
        let data: String = spec.data.split_whitespace().collect();
        let packed =
            BASE64_STANDARD.decode(data).map_err(|_| ReadError::Damaged("spec.data is not whole base64".into()))?;
        let mut json = vec![];
        let read = GzDecoder::new(&packed[..]).take(MAX_JSON_BYTES as u64 + 1).read_to_end(&mut json);
        if read.map_err(|cause| ReadError::Damaged(format!("spec.data cannot be unpacked: {cause}")))? > MAX_JSON_BYTES
        {
            return Err(ReadError::Damaged(format!("spec.data holds more than {} MiB", MAX_JSON_BYTES >> 20)));
        }
        Recording::from_json(&json)
    }

    /// Reads a record's JSON.
    pub fn from_json(json: &[u8]) -> Result<Recording, ReadError> {
        #[derive(Deserialize)]
        #[serde(expecting = "a record")]
        struct Head {
            format: u32,
        }
        let Head { format } = serde_json::from_slice(json).map_err(|cause| ReadError::Damaged(cause.to_string()))?;
        check_format(format)?;
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
            .map_err(|cause| ReadError::Unreadable(cause.to_string()))
    }

    /// The name of the Plugin.
    pub fn plugin(&self) -> &Name {
        &self.input.plugin
    }

    /// The rollout; `None` for an inspection.
    pub fn rollout(&self) -> Option<Key> {
        self.input.cgu.as_ref().map(|cgu| cgu.metadata.key())
    }

    /// The point of the call.
    pub fn point(&self) -> Point {
        self.input.question.point()
    }

    /// The time of the call.
    pub fn time(&self) -> Time {
        self.input.now
    }

    /// What the call could use.
    pub fn limits(&self) -> &Limits {
        &self.input.limits
    }

    /// The names of the parts that were left out to make it fit.
    pub fn cut(&self) -> Vec<&'static str> {
        self.cut.iter().map(Into::into).collect()
    }

    /// A PluginCall's `data`, for which the largest parts are cut until it fits; `None` if that is not enough.
    pub(crate) fn pack(&mut self) -> Option<String> {
        let mut parts = Part::VARIANTS.to_vec();
        loop {
            if let Ok(packed) = self.gzip() {
                return Some(BASE64_STANDARD.encode(packed));
            }
            let (largest, _) = parts.iter().enumerate().max_by_key(|(_, part)| self.bytes(**part))?;
            self.remove(parts.swap_remove(largest));
        }
    }

    /// It fails as soon as either limit is passed.
    fn gzip(&self) -> io::Result<Vec<u8>> {
        let mut gzip = GzEncoder::new(Limited { inner: vec![], left: MAX_DATA_BYTES / 4 * 3 }, Compression::default());
        let mut json = BufWriter::new(Limited { inner: &mut gzip, left: MAX_JSON_BYTES });
        serde_json::to_writer(&mut json, self)?;
        json.into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok(gzip.finish()?.inner)
    }

    fn bytes(&self, part: Part) -> usize {
        let mut counter = Limited { inner: io::sink(), left: usize::MAX };
        let written = match part {
            Part::Status => serde_json::to_writer(&mut counter, &self.input.cgu.as_ref().map(|cgu| &cgu.status)),
            Part::Clusters => serde_json::to_writer(&mut counter, &self.input.clusters),
            Part::Views => serde_json::to_writer(&mut counter, &self.input.views),
            Part::Replies => serde_json::to_writer(&mut counter, &self.replies.exchanges),
        };
        written.map_or(usize::MAX, |()| usize::MAX - counter.left)
    }

    fn remove(&mut self, part: Part) {
        match part {
            Part::Status => self.input.cgu.iter_mut().for_each(|cgu| cgu.status = None),
            Part::Clusters => drop(mem::take(&mut self.input.clusters)),
            Part::Views => self.input.views.clear(),
            Part::Replies => self.replies.exchanges.clear(),
        }
        if !self.cut.contains(&part) {
            self.cut.push(part);
        }
    }
}

fn check_format(format: u32) -> Result<(), ReadError> {
    if format == FORMAT { Ok(()) } else { Err(ReadError::Format(format)) }
}

/// A writer that takes only so many bytes.
struct Limited<W> {
    inner: W,
    left: usize,
}

impl<W: Write> Write for Limited<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.left = self.left.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        self.inner.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
