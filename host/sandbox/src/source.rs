//! Where a component's bytes come from.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Read},
};

use sha2::{Digest, Sha256};
use tranche_api::{Name, plugin::Source};

use crate::LoadError;

/// The largest component. One built from Python, the largest kind, takes 18 MB.
pub const MAX_MIB: u64 = 32;

const BUILTINS: [(&str, &[u8]); 3] = [
    ("cluster-metadata", include_bytes!("../components/cluster-metadata.wasm")),
    ("cluster-selector", include_bytes!("../components/cluster-selector.wasm")),
    ("progress", include_bytes!("../components/progress.wasm")),
];

/// The names of the plugins that are built in.
pub fn builtins() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|(name, _)| *name)
}

/// What may be a component.
pub struct Binary {
    pub bytes: Cow<'static, [u8]>,
    pub digest: Name,
}

/// Reads and hashes a source. This blocks.
pub fn read(source: &Source) -> Result<Binary, LoadError> {
    let bytes: Cow<[u8]> = match (&source.builtin, &source.file) {
        (Some(name), None) => builtin(name)?.into(),
        (None, Some(path)) => file(path)?.into(),
        (None, None) => return Err(LoadError::NoSource),
        (Some(_), Some(_)) => return Err(LoadError::TwoSources),
    };
    Ok(Binary { digest: format!("sha256:{}", hex::encode(Sha256::digest(&bytes))).into(), bytes })
}

fn builtin(name: &Name) -> Result<&'static [u8], LoadError> {
    let found = BUILTINS.iter().find(|(known, _)| known == name);
    found.map(|(_, bytes)| *bytes).ok_or_else(|| LoadError::UnknownBuiltin(name.clone()))
}

fn file(path: &str) -> Result<Vec<u8>, LoadError> {
    const MAX_BYTES: u64 = MAX_MIB << 20;
    let unreadable = |cause| LoadError::Unreadable { path: path.into(), cause };
    // Opening a pipe would block for ever.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(unreadable(io::Error::other("it is not a regular file")));
    }
    let mut bytes = Vec::new();
    let size =
        File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if size as u64 > MAX_BYTES { Err(LoadError::TooBig(path.into())) } else { Ok(bytes) }
}
