//! A rollout's selected clusters, which a plugin's calls about one stored status share.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use tranche_api::cgu::Cgu;
use tranche_core::rollout::{self, Site};

/// The clusters of the rollout that a plugin last read. Decoding them is most of the host's work in such a call, and
/// each change of progress brings a call of the plugin's gate and one of its report.
#[derive(Default)]
pub struct LastSites(Mutex<(Weak<Cgu>, Arc<[Site]>)>);

impl LastSites {
    pub fn of(&self, cgu: &Arc<Cgu>) -> Arc<[Site]> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // The weak reference keeps the address from being used again.
        let (last, sites) = lock().clone();
        if last.as_ptr() == Arc::as_ptr(cgu) {
            return sites;
        }
        let sites: Arc<[Site]> = rollout::sites(cgu).into();
        *lock() = (Arc::downgrade(cgu), sites.clone());
        sites
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_shared_until_the_rollout_changes() {
        let (last, mut cgu) = (LastSites::default(), Arc::<Cgu>::default());
        assert!(Arc::ptr_eq(&last.of(&cgu), &last.of(&cgu.clone())));
        Arc::make_mut(&mut Arc::make_mut(&mut cgu).status).remediation_plan = vec![vec!["a".into()]].into();
        assert_eq!(last.of(&cgu)[0].name, "a");
    }
}
