//! Hubs that tests use one after another, since each costs an API server's start.

use std::{ops::Deref, sync::Mutex, thread};

use tranche_api::{Kind, steering::Verb};

use super::{Hub, chart};

static IDLE: Mutex<Vec<Hub>> = Mutex::new(Vec::new());

/// A hub on loan.
pub struct Spare(Option<Hub>);

impl Hub {
    /// A hub that no other test is using, with every CRD and no controller. Earlier tests' fleets are still on it, so
    /// leave no rollout running.
    pub fn spare() -> Spare {
        let idle = IDLE.lock().unwrap().pop();
        Spare(Some(idle.unwrap_or_else(Hub::new)))
    }
}

impl Deref for Spare {
    type Target = Hub;

    fn deref(&self) -> &Hub {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        if !thread::panicking() {
            // The next test's controller would wait for a Lease that a killed replica has left.
            let leases = self.resource("coordination.k8s.io", "v1", "Lease", "leases", chart::NAMESPACE);
            leases.list().iter().for_each(|lease| leases.delete(lease["metadata"]["name"].as_str().unwrap()));
            // A freeze would hold the next test's rollouts.
            for requests in [Verb::Freeze, Verb::Unfreeze].map(|verb| self.objects(Kind::Request(verb), "")) {
                requests.list().iter().for_each(|it| requests.delete(it["metadata"]["name"].as_str().unwrap()));
            }
            IDLE.lock().unwrap().extend(self.0.take());
        }
    }
}
