//! The random faults of a hub, and the disruptions that its users and sites cause. Times are in seconds.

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
pub enum Disruption {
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

pub fn any_disruption() -> impl Strategy<Value = Disruption> {
    let (site, policy, rollout) =
        (|| select(&SITES[..]), || select(&POLICIES[..]), || prop_oneof![Just(0), 0..3_usize]);
    prop_oneof![
        3 => (rollout(), 1..900_i64).prop_map(|(rollout, lasts)| Disruption::Pause { rollout, lasts }),
        1 => rollout().prop_map(Disruption::DeleteRollout),
        1 => rollout().prop_map(Disruption::EndRollout),
        1 => rollout().prop_map(Disruption::TouchStatus),
        2 => rollout().prop_map(Disruption::Cancel),
        1 => (1..400_i64).prop_map(Disruption::Outage),
        4 => (site(), policy(), any::<bool>()).prop_map(|(site, policy, is)| Disruption::Drift(site, policy, is)),
        2 => (policy(), subsequence(SITES.to_vec(), 3..=6)).prop_map(|(policy, sites)| Disruption::Rebind(policy, sites)),
        2 => (site(), policy(), 1..30_i64).prop_map(|(site, policy, lasts)| Disruption::Flap(site, policy, lasts)),
        4 => policy().prop_map(Disruption::Tighten),
        6 => (policy(), any::<bool>()).prop_map(|(policy, wholly)| Disruption::Revise { policy, wholly }),
        2 => (site(), any::<u32>()).prop_map(|(site, value)| Disruption::HubValue(site, value)),
        1 => policy().prop_map(Disruption::Annotate),
        2 => site().prop_map(Disruption::DeleteSite),
    ]
}

impl Disruption {
    /// Whether it leaves every site able to finish.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Disruption::Pause { .. }
                | Disruption::Outage(_)
                | Disruption::TouchStatus(_)
                | Disruption::Drift(.., true)
                | Disruption::Annotate(_)
        )
    }

    /// Its edits, each with its delay.
    pub fn edits(&self) -> Vec<(i64, Edit)> {
        let key = |rollout: &usize| cgu_key(&rollout_name(*rollout));
        let edit = match self {
            Disruption::Pause { rollout, lasts } => {
                let enable = |enable: bool| edit_spec(&rollout_name(*rollout), json!({ "enable": enable }));
                return vec![(0, enable(false)), (*lasts, enable(true))];
            }
            Disruption::DeleteRollout(rollout) => Edit::Delete(CGU, key(rollout)),
            Disruption::EndRollout(rollout) => declare_ended(&rollout_name(*rollout), "False", "Failed"),
            Disruption::Cancel(rollout) => edit_spec(&rollout_name(*rollout), json!({ "cancel": true })),
            Disruption::Outage(lasts) => Edit::Restart(TimeDelta::seconds(*lasts)),
            Disruption::TouchStatus(rollout) => {
                Edit::PatchStatus(CGU, key(rollout), json!({ "status": { "backup": { "clusters": ["old"] } } }))
            }
            Disruption::Drift(site, policy, compliant) => drift(site, policy, *compliant),
            Disruption::Flap(site, policy, lasts) => {
                return (0..2 * FLAPS).map(|n| (n * lasts, drift(site, policy, n % 2 == 0))).collect();
            }
            Disruption::Tighten(policy) => return SITES.map(|site| (0, drift(site, policy, false))).into(),
            Disruption::Revise { policy, wholly } => {
                Edit::Revise(policy_key(policy), (!wholly).then(|| (*policy).into()))
            }
            Disruption::HubValue(site, value) => Edit::HubValue((*site).into(), format!("value-{value}").into()),
            Disruption::Annotate(policy) => {
                edit_policy(policy, json!({ "metadata": { "annotations": { "by": "ran" } } }))
            }
            Disruption::Rebind(policy, sites) => Edit::Bind(policy_key(policy), only(sites)),
            Disruption::DeleteSite(site) => Edit::Delete(Kind::ManagedCluster, Key::global(*site)),
        };
        vec![(0, edit)]
    }
}
