//! The components that have failed to load by their own fault, so that a retry does not compile them again.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tranche_api::Name;

use crate::LoadError;

/// Past this many, the one that was least recently asked for is forgotten.
const MAX_FAILURES: usize = 256;

#[derive(Default)]
pub struct Failures(Mutex<VecDeque<(Name, LoadError)>>);

impl Failures {
    /// Runs `load`, unless this digest is known to fail.
    pub async fn unless_known<T>(
        &self,
        digest: &Name,
        load: impl Future<Output = Result<T, LoadError>>,
    ) -> Result<T, LoadError> {
        let known = self.list().iter().find(|(failed, _)| failed == digest).map(|(_, error)| error.clone());
        let loaded = match known {
            Some(error) => Err(error),
            None => load.await,
        };
        if let Some(error) = loaded.as_ref().err().filter(|error| !error.is_transient()) {
            let mut list = self.list();
            list.retain(|(failed, _)| failed != digest);
            list.push_front((digest.clone(), error.clone()));
            list.truncate(MAX_FAILURES);
        }
        loaded
    }

    fn list(&self) -> MutexGuard<'_, VecDeque<(Name, LoadError)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failure_that_is_retried_outlasts_those_that_are_not() {
        let failures = Failures::default();
        let load = async |digest: &str, result| failures.unless_known(&digest.into(), async { result }).await;
        assert!(load("retried", Err(LoadError::CompileTime(60))).await.is_err());
        for number in 0..MAX_FAILURES {
            assert!(load(&number.to_string(), Err(LoadError::NotWasm)).await.is_err());
            assert!(matches!(load("retried", Ok(())).await, Err(LoadError::CompileTime(60))));
        }
        assert!(load("0", Ok(())).await.is_ok());
        assert!(load("1", Ok(())).await.is_err());
    }
}
