//! What every view reads.

use std::{cell::RefCell, sync::Arc};

use itertools::Itertools;
use tranche_api::{Name, Time, cgu::Cgu};
use tranche_core::{
    hub::Hub,
    operator::{Evidence, ManagedClusters, Summary},
};
use tranche_hub::RequestError;

use crate::source::{Reading, Source};

/// A source at one moment.
pub struct Context<'a> {
    pub source: &'a Source,
    pub reading: Reading,
    pub hub: Hub,
    pub program: &'static str,
    gaps: RefCell<Vec<String>>,
}

impl<'a> Context<'a> {
    pub fn new(source: &'a Source, at: Option<Time>, program: &'static str) -> Context<'a> {
        let reading = source.read(at);
        Context { source, hub: reading.objects.hub(), gaps: reading.gaps.clone().into(), reading, program }
    }

    pub fn summary(&self, cgu: &Cgu) -> Summary {
        Summary::with_requests(cgu, &self.hub.requests, self.reading.now)
    }

    /// Every rollout, by namespace and name.
    pub fn rollouts(&self) -> Vec<(&Cgu, Summary)> {
        let all = self.hub.cgus.iter().sorted_by_key(|(key, _)| *key);
        all.map(|(_, cgu)| (&**cgu, self.summary(cgu))).collect()
    }

    pub fn clusters(&self) -> ManagedClusters {
        self.hub.fleet.all().map(|cluster| (cluster.name.clone(), cluster.clone())).collect()
    }

    /// What is known of a rollout's sites, or for one of them.
    pub fn evidence(&self, rollout: &Summary, site: Option<&Name>) -> Evidence {
        let (wanted, unread) = Evidence::wanted(rollout, site);
        let (children, unread) = match self.source.live() {
            Some(live) if !wanted.is_empty() => {
                let answer = live.children(rollout.key(), site, wanted);
                (self.or_gap(answer, "Present violations are not shown").unwrap_or_default(), unread)
            }
            _ => (self.reading.objects.children.clone(), 0),
        };
        Evidence { clusters: self.clusters(), children: Arc::unwrap_or_clone(children), unread }
    }

    /// What was read; or else nothing, and the reader is told what is lost.
    pub fn or_gap<T>(&self, answer: Option<Result<T, RequestError>>, loss: &str) -> Option<T> {
        // An outage is told once, and not for each read that it fails.
        let tell = |error: &RequestError| {
            self.gaps.borrow_mut().extend(self.reading.outage.is_none().then(|| format!("{loss}: {error}")));
        };
        answer?.inspect_err(tell).ok()
    }

    pub fn gaps(&self) -> Vec<String> {
        self.gaps.borrow().iter().unique().cloned().collect()
    }
}
