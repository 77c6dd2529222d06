//! A folder of files that may be lost, changed or unwritable at any time. Readers verify what they get.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use tokio::task::spawn_blocking;

use crate::{MAX_COMPONENT_BYTES, digest::sha256};

/// Marks the files that are ours to delete, those that a crash left half written included.
const PREFIX: &str = "tranche-";

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

impl Cache {
    pub async fn get(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.path(key);
        spawn_blocking(move || read(&path).ok()).await.ok()?
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) {
        let (cache, path) = (self.clone(), self.path(key));
        if let Ok(Err(cause)) = spawn_blocking(move || cache.write(&path, &bytes)).await {
            tracing::warn!(folder = %self.folder.display(), %cause, "cannot write to the plugin cache");
        }
    }

    /// The component with this digest.
    pub async fn component(&self, digest: &str) -> Option<Vec<u8>> {
        self.get(digest).await.filter(|bytes| sha256(bytes) == digest)
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{PREFIX}{}", sha256(key.as_bytes()).replace(':', "-")))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if read(path).is_ok_and(|stored| stored == bytes) {
            return Ok(());
        }
        let room = self.max_bytes.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        fs::create_dir_all(&self.folder)?;
        self.shrink(room)?;
        let mut file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    /// Keeps the most recently used files that fit in `room`.
    fn shrink(&self, mut room: u64) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        files.sort();
        for (_, size, path) in files.into_iter().rev() {
            match room.checked_sub(size) {
                Some(left) => room = left,
                // Another writer may have removed it first.
                None => drop(fs::remove_file(path)),
            }
        }
        Ok(())
    }
}

/// Reads a file and marks it as used.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    // A read-only cache still serves.
    let _ = file.set_modified(SystemTime::now());
    let mut bytes = Vec::new();
    file.take(MAX_COMPONENT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
