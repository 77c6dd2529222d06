//! Watches the hub's CRDs.
//!
//! The API server silently drops a field that its schema lacks. Under TALM's CRD a rollout would lose a part of its
//! state with every write, so the engine runs only while the hub's CRDs hold all of ours.

mod schema;

use std::{collections::BTreeMap, pin::pin};

use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::{
    Api, Client, ResourceExt,
    runtime::{
        WatchStreamExt,
        wait::{Condition, conditions::is_crd_established},
        watcher::{self, watch_object},
    },
};
use tranche_api::Kind;

pub use schema::shortfalls;

use crate::{
    http::unanswered,
    retry::{self, WaitLog},
};

/// Installs our CRDs, or replaces another's. The objects that they hold are kept.
pub(crate) const INSTALL: &str = "tranche crds | kubectl apply --server-side --force-conflicts -f -";

/// The name of the CRD of a kind.
pub(crate) fn name(kind: Kind) -> String {
    let resource = kind.resource();
    format!("{}.{}", resource.plural, resource.group).trim_end_matches('.').to_owned()
}

/// Returns once the hub has this CRD, or cannot say whether it has.
pub(crate) async fn until_established(client: &Client, name: &str) {
    let mut states = pin!(watch(client, name));
    while let Some(Ok(crd)) = states.next().await {
        if is_crd_established().matches_object(crd.as_ref()) {
            return;
        }
    }
}

fn watch(client: &Client, name: &str) -> impl Stream<Item = watcher::Result<Option<Crd>>> + use<> {
    watch_object(Api::all(client.clone()), name).backoff(retry::pauses())
}

/// What is wrong with one of our CRDs on the hub, if anything.
type CheckResult = Result<(), String>;

/// Knows whether the hub's copies of our own CRDs are fit to write to.
pub(crate) struct CrdWatch {
    results: BoxStream<'static, watcher::Result<(String, CheckResult)>>,
    fit_by_name: BTreeMap<String, bool>,
    waiting: WaitLog,
}

impl CrdWatch {
    pub fn new(client: &Client) -> CrdWatch {
        let ours = tranche_api::crds();
        let fit_by_name = ours.iter().map(|crd| (crd.name_any(), false)).collect();
        let results = ours.into_iter().map(|ours| {
            let states = watch(client, &ours.name_any());
            states.map(move |theirs| Ok((ours.name_any(), check(&ours, theirs?.as_ref())))).boxed()
        });
        CrdWatch { results: stream::select_all(results).boxed(), fit_by_name, waiting: WaitLog::default() }
    }

    /// Returns once all are fit, logging why not until then.
    pub async fn until_fit(&mut self) {
        while !self.is_fit() {
            self.next_result().await;
        }
    }

    /// Returns once one is seen to be unfit. A hub that is merely away does not count.
    pub async fn until_unfit(&mut self) {
        while self.is_fit() {
            self.next_result().await;
        }
    }

    fn is_fit(&self) -> bool {
        self.fit_by_name.values().all(|fit| *fit)
    }

    async fn next_result(&mut self) {
        match self.results.next().await {
            Some(Ok((name, result))) => {
                self.fit_by_name.insert(name, result.is_ok());
                if let Err(fault) = result {
                    self.waiting.because(fault);
                } else if self.is_fit() {
                    self.waiting.end();
                }
            }
            Some(Err(error)) => {
                self.waiting.because(format!("cannot read CRDs from the API server: {}", unanswered(&error)));
            }
            None => unreachable!("a watcher ends only when its pauses run out"),
        }
    }
}

fn check(ours: &Crd, theirs: Option<&Crd>) -> CheckResult {
    let name = ours.name_any();
    let Some(theirs) = theirs else {
        return Err(format!("the hub lacks the CRD {name}. Install it with: {INSTALL}"));
    };
    let missing = schema::missing_fields(ours, theirs);
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!(
        "the hub's CRD {name} is narrower than Tranche's and would drop {}, so nothing is written. It may be TALM's, \
         or that of an earlier release. Stop TALM if it is running, then replace the CRD, which keeps its objects, \
         with: {INSTALL}",
        missing.join(", ")
    ))
}
