//! The imports that look clusters up.

use std::{collections::BTreeSet, sync::Arc};

use tranche_api::{Labels, Name, cluster::Cluster, condition::Truth, labels};
use tranche_core::{
    grants::{self, Act},
    hook::{Call, Failure, Question, Read},
    rollout,
};
use wasmtime::Result;

use super::{Host, millis};
use crate::{
    answer::{self, printable},
    bindings::{clusters, log::Level},
};

/// The clusters that a call sees without the grant `fleet`. A selector's are not those of the last plan.
pub fn own_clusters(call: &Call) -> BTreeSet<Name> {
    let planned = call.cgu.iter().filter(|_| !is_selecting(call));
    let selected = planned.flat_map(|cgu| rollout::sites(cgu)).map(|site| site.name);
    let named = call.cgu.iter().flat_map(|cgu| &cgu.spec.clusters).chain(call.question.clusters());
    selected.chain(named.cloned()).collect()
}

fn is_selecting(call: &Call) -> bool {
    matches!(call.question, Question::Select(_))
}

impl Host {
    fn own_clusters(&mut self) -> &BTreeSet<Name> {
        self.reads.extend((!is_selecting(&self.call)).then_some(Read::Progress));
        self.own_clusters.get_or_insert_with(|| own_clusters(&self.call))
    }

    /// A name outside the rollout is denied whether or not it exists, so that a denial tells nothing of the fleet.
    fn check_visible(&mut self, names: &[String]) -> Result<(), Failure> {
        if self.call.grants.fleet {
            return Ok(());
        }
        let asked_about = self.asked_about.get_or_insert_with(|| self.call.question.clusters().cloned().collect());
        let others: Vec<&String> = names.iter().filter(|name| !asked_about.contains(name.as_str())).collect();
        match others.into_iter().find(|name| !self.own_clusters().contains(name.as_str())) {
            Some(name) => self.require_fleet(&format!("looking up {:?}, outside its rollout,", printable(name))),
            None => Ok(()),
        }
    }

    fn require_fleet(&self, what: &str) -> Result<(), Failure> {
        Ok(grants::check(&self.call.grants, Act::ReadFleet(what))?)
    }
}

impl clusters::Host for Host {
    fn get(&mut self, mut names: Vec<String>) -> Result<Vec<clusters::Cluster>> {
        self.budget.spend_call()?;
        // Without repeats, the reply is never larger than the fleet.
        names.sort_unstable();
        names.dedup();
        self.check_visible(&names)?;
        for name in &names {
            self.read(Read::Cluster(name.into()), name)?;
        }
        Ok(names.iter().filter_map(|name| self.call.fleet.get(name)).map(|found| cluster(found)).collect())
    }

    fn labelled(&mut self, key: String, value: Option<String>) -> Result<Result<Vec<String>, String>> {
        self.budget.spend_call()?;
        let text = value.as_deref().unwrap_or_default();
        if let Err(error) = check_label(&key, text) {
            return Ok(Err(error.to_string()));
        }
        self.require_fleet("looking clusters up by a label")?;
        self.read(Read::Labelled(Name::new(&key), value.as_deref().map(Name::new)), &format!("{key}={text}"))?;
        Ok(Ok(names(self.call.fleet.labelled(&key, value.as_deref()))))
    }

    fn all(&mut self) -> Result<Vec<String>> {
        self.budget.spend_call()?;
        let granted = self.require_fleet("listing the fleet");
        // A gate that judged a part of the fleet for the whole would allow too much. A selector can add none of the rest.
        if !is_selecting(&self.call) {
            granted.clone()?;
        }
        self.reads.insert(Read::Fleet);
        let Err(denial) = granted else { return Ok(names(self.call.fleet.all())) };
        self.log.write(&self.call, Level::Warn, &format!("it listed only its candidates, since it {denial}"));
        let fleet = self.call.fleet.clone();
        Ok(names(self.own_clusters().iter().filter_map(|name| fleet.get(name))))
    }

    fn check_label(&mut self, key: String, value: String) -> Result<Result<(), String>> {
        self.budget.spend_call()?;
        Ok(check_label(&key, &value).map_err(|error| error.to_string()))
    }

    fn steady_since(&mut self, name: String) -> Result<Option<u64>> {
        self.budget.spend_call()?;
        self.read(Read::Cluster(Name::new(&name)), &name)?;
        Ok(self.call.timers.steady_since.get(name.as_str()).copied().map(millis))
    }

    fn count_neighbours(&mut self, claim: String, key: String, value: String) -> Result<()> {
        self.budget.spend_call()?;
        // An error that the guest could ignore would let its clusters start with no neighbour counted.
        let invalid = |why: String| answer::invalid(format!("the neighbours of the claim {claim:?}: {why}"));
        check_label(&key, &value).map_err(|error| invalid(error.to_string()))?;
        match self.neighbours.get(&claim) {
            Some((first_key, first_value)) if *first_key == key && *first_value == value => {}
            Some((first_key, first_value)) => {
                return Err(invalid(format!("both {first_key}={first_value} and {key}={value} are given")).into());
            }
            None => {
                [&claim, &key, &value].into_iter().try_for_each(|text| self.budget.spend_output(text))?;
                self.neighbours.insert(claim, (key.into(), value.into()));
            }
        }
        Ok(())
    }
}

fn check_label(key: &str, value: &str) -> Result<(), labels::SyntaxError> {
    labels::check_key(key).and_then(|()| labels::check_value(value))
}

fn names<'a>(clusters: impl Iterator<Item = &'a Arc<Cluster>>) -> Vec<String> {
    clusters.map(|cluster| cluster.name.as_str().into()).collect()
}

fn cluster(cluster: &Cluster) -> clusters::Cluster {
    let pairs = |map: &Labels| map.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into())).collect();
    clusters::Cluster {
        name: cluster.name.as_str().into(),
        labels: pairs(&cluster.labels),
        annotations: pairs(&cluster.annotations),
        available: (cluster.available != Truth::Unknown).then_some(cluster.available == Truth::True),
    }
}
