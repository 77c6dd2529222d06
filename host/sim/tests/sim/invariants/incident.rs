//! What befalls a random hub: its faults, and what users and sites do. Times are in seconds.

use chrono::TimeDelta;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
};
use tranche_sim::world::{Fault, Faults};

use super::case::{FAULT_DELAY, FAULTS_END, POLICIES, SITES, rollout_name};
use crate::support::*;

/// How many times a site that flaps does so.
const FLAPS: i64 = 4;

#[derive(Clone, Debug)]
pub enum Incident {
    Pause {
        rollout: usize,
        lasts: i64,
    },
    DeleteRollout(usize),
    EndRollout(usize),
    Cancel(usize),
    /// No engine runs for this long.
    Outage(i64),
    TouchStatus(usize),
    Drift(&'static str, &'static str, bool),
    /// A site complies and stops complying, again and again, for this long each time.
    Flap(&'static str, &'static str, i64),
    /// A policy asks for more, so that no site complies with it.
    Tighten(&'static str),
    /// A policy gets a text that no site meets: in its first template, or in all.
    Revise {
        policy: &'static str,
        wholly: bool,
    },
    /// The values of a site's hub templates change.
    HubValue(&'static str, u32),
    /// A policy's metadata is edited.
    Annotate(&'static str),
    Rebind(&'static str, Vec<&'static str>),
    DeleteSite(&'static str),
}

/// A mix of faults, each with a chance of its own.
pub fn any_faults() -> impl Strategy<Value = Faults> {
    let kinds = subsequence(Fault::ALL.to_vec(), 1..=Fault::ALL.len() - 3);
    (kinds, vec(0.25..1.25, Fault::ALL.len())).prop_map(|(kinds, scales): (_, Vec<f64>)| {
        let usual = |fault| match fault {
            Fault::StaleList => 0.8,
            Fault::SlowRequest | Fault::SlowHook | Fault::WatchLag => 0.3,
            Fault::CrashBeforeWrite | Fault::CrashAfterWrite => 0.03,
            _ => 0.08,
        };
        let chances = kinds.into_iter().zip(scales).map(|(fault, scale)| (fault, usual(fault) * scale)).collect();
        Faults { chances, delay: FAULT_DELAY, until: FAULTS_END, at_write: None }
    })
}

/// When a site is offline: never, once, or again and again.
pub fn any_outages() -> impl Strategy<Value = Vec<std::ops::Range<TimeDelta>>> {
    let outage = |from, lasts| TimeDelta::seconds(from)..TimeDelta::seconds(from + lasts);
    prop_oneof![
        13 => Just(vec![]),
        2 => (-900..0_i64, 900..2000_i64).prop_map(move |(from, lasts)| vec![outage(from, lasts)]),
        4 => (0..400_i64, 1..1500_i64).prop_map(move |(from, lasts)| vec![outage(from, lasts)]),
        3 => (0..300_i64, 1..40_i64)
            .prop_map(move |(from, lasts)| (0..FLAPS).map(|n| outage(from + 2 * n * lasts, lasts)).collect()),
    ]
}

pub fn any_incident() -> impl Strategy<Value = Incident> {
    let (site, policy, rollout) =
        (|| select(&SITES[..]), || select(&POLICIES[..]), || prop_oneof![Just(0), 0..3_usize]);
    prop_oneof![
        3 => (rollout(), 1..900_i64).prop_map(|(rollout, lasts)| Incident::Pause { rollout, lasts }),
        1 => rollout().prop_map(Incident::DeleteRollout),
        1 => rollout().prop_map(Incident::EndRollout),
        1 => rollout().prop_map(Incident::TouchStatus),
        2 => rollout().prop_map(Incident::Cancel),
        1 => (1..400_i64).prop_map(Incident::Outage),
        4 => (site(), policy(), any::<bool>()).prop_map(|(site, policy, is)| Incident::Drift(site, policy, is)),
        2 => (policy(), subsequence(SITES.to_vec(), 3..=6)).prop_map(|(policy, sites)| Incident::Rebind(policy, sites)),
        2 => (site(), policy(), 1..30_i64).prop_map(|(site, policy, lasts)| Incident::Flap(site, policy, lasts)),
        4 => policy().prop_map(Incident::Tighten),
        6 => (policy(), any::<bool>()).prop_map(|(policy, wholly)| Incident::Revise { policy, wholly }),
        2 => (site(), any::<u32>()).prop_map(|(site, value)| Incident::HubValue(site, value)),
        1 => policy().prop_map(Incident::Annotate),
        2 => site().prop_map(Incident::DeleteSite),
    ]
}

impl Incident {
    /// Whether it leaves every site able to finish.
    pub fn passes(&self) -> bool {
        matches!(
            self,
            Incident::Pause { .. }
                | Incident::Outage(_)
                | Incident::TouchStatus(_)
                | Incident::Drift(.., true)
                | Incident::Annotate(_)
        )
    }

    /// Its edits, each with its delay.
    pub fn edits(&self) -> Vec<(i64, Edit)> {
        let key = |rollout: &usize| cgu_key(&rollout_name(*rollout));
        let edit = match self {
            Incident::Pause { rollout, lasts } => {
                let enable = |enable: bool| edit_spec(&rollout_name(*rollout), json!({ "enable": enable }));
                return vec![(0, enable(false)), (*lasts, enable(true))];
            }
            Incident::DeleteRollout(rollout) => Edit::Delete(CGU, key(rollout)),
            Incident::EndRollout(rollout) => declare_ended(&rollout_name(*rollout), "False", "Failed"),
            Incident::Cancel(rollout) => edit_spec(&rollout_name(*rollout), json!({ "cancel": true })),
            Incident::Outage(lasts) => Edit::Restart(TimeDelta::seconds(*lasts)),
            Incident::TouchStatus(rollout) => {
                Edit::PatchStatus(CGU, key(rollout), json!({ "status": { "backup": { "clusters": ["old"] } } }))
            }
            Incident::Drift(site, policy, compliant) => drift(site, policy, *compliant),
            Incident::Flap(site, policy, lasts) => {
                return (0..2 * FLAPS).map(|n| (n * lasts, drift(site, policy, n % 2 == 0))).collect();
            }
            Incident::Tighten(policy) => return SITES.map(|site| (0, drift(site, policy, false))).into(),
            Incident::Revise { policy, wholly } => {
                Edit::Revise(policy_key(policy), (!wholly).then(|| (*policy).into()))
            }
            Incident::HubValue(site, value) => Edit::HubValue((*site).into(), format!("value-{value}").into()),
            Incident::Annotate(policy) => {
                edit_policy(policy, json!({ "metadata": { "annotations": { "by": "ran" } } }))
            }
            Incident::Rebind(policy, sites) => Edit::Bind(policy_key(policy), only(sites)),
            Incident::DeleteSite(site) => Edit::Delete(Kind::ManagedCluster, Key::global(*site)),
        };
        vec![(0, edit)]
    }
}
