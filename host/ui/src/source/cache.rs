//! What is read from a hub on demand. No view waits for it.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::time::Instant;
use tranche_hub::RequestError;

/// After how long an answer that nobody has asked for again is too old to show.
const FORGET_AFTER: Duration = Duration::from_secs(120);
/// How soon a read that failed is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// The result of a read; `None` until the first has ended.
pub type Answer<V> = Option<Result<Arc<V>, RequestError>>;

/// The latest answer for each key.
pub struct Cache<K, V> {
    entries: Arc<Mutex<HashMap<K, Entry<V>>>>,
    revision: Arc<AtomicU64>,
}

struct Entry<V> {
    answer: Answer<V>,
    /// `None` while a read is under way.
    read_at: Option<Instant>,
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Send + Sync + 'static> Cache<K, V> {
    /// Each answer raises `revision`.
    pub fn new(revision: &Arc<AtomicU64>) -> Self {
        Cache { entries: Arc::default(), revision: revision.clone() }
    }

    /// The latest answer. If that is older than `life`, `read` runs in the background.
    pub fn get<F>(&self, key: K, life: Duration, read: F) -> Answer<V>
    where
        F: Future<Output = Result<V, RequestError>> + Send + 'static,
    {
        let mut entries = lock(&self.entries);
        entries.retain(|_, entry| entry.read_at.is_none_or(|at| at.elapsed() < FORGET_AFTER));
        let known = entries.get(&key);
        let answer = known.and_then(|entry| entry.answer.clone());
        let life = if matches!(answer, Some(Err(_))) { RETRY_AFTER } else { life };
        if known.is_none_or(|entry| entry.read_at.is_some_and(|at| at.elapsed() >= life)) {
            entries.insert(key.clone(), Entry { answer: answer.clone(), read_at: None });
            let (entries, revision) = (self.entries.clone(), self.revision.clone());
            tokio::spawn(async move {
                let answer = Some(read.await.map(Arc::new));
                lock(&entries).insert(key, Entry { answer, read_at: Some(Instant::now()) });
                revision.fetch_add(1, Ordering::SeqCst);
            });
        }
        answer
    }
}

/// Nothing in this crate is left half-changed under a lock, so poison means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
