//! The random commands of operators, and the re-applied manifests among them. Times are in seconds.

use chrono::TimeDelta;
use proptest::{
    bool::weighted,
    option,
    prelude::*,
    sample::{select, subsequence},
};
use tranche_core::operator::{Command, HubCommand, SiteSelector};
use tranche_sim::world::Action;

use super::{
    case::{SITES, rollout_name},
    strategy::{ZONE, ZONES},
};
use crate::support::*;

#[derive(Clone, Debug)]
pub enum Steering {
    /// A pause, and after so long a resume.
    Pause {
        rollout: usize,
        lasts: i64,
    },
    Resume(usize),
    /// A cancel, and perhaps after so long a retry.
    Cancel {
        rollout: usize,
        retry: Option<i64>,
    },
    Retry {
        rollout: usize,
        relapsed: bool,
    },
    /// A skip of these sites and of that zone, and perhaps after so long a retry.
    Skip {
        rollout: usize,
        sites: Vec<&'static str>,
        zone: Option<&'static str>,
        retry: Option<i64>,
    },
    /// A freeze, which after so long expires, or else is lifted.
    Freeze {
        zone: Option<&'static str>,
        lasts: i64,
        expires: bool,
    },
    /// Git puts its manifests back, which undoes a pause or a cancel that was written into a spec.
    Reapply,
}

pub fn any_steering() -> impl Strategy<Value = Steering> {
    let (rollout, zone) = (|| prop_oneof![2 => Just(0), 1 => 0..3_usize], || select(&ZONES[..]));
    let (lasts, retry) = (|| prop_oneof![1..30_i64, 1..900_i64], || option::of(prop_oneof![0..10_i64, 0..900_i64]));
    let skipped = prop_oneof![
        3 => (subsequence(SITES.to_vec(), 1..=2), Just(None)),
        1 => (subsequence(SITES.to_vec(), 0..=1), zone().prop_map(Some)),
    ];
    prop_oneof![
        3 => (rollout(), lasts()).prop_map(|(rollout, lasts)| Steering::Pause { rollout, lasts }),
        1 => rollout().prop_map(Steering::Resume),
        2 => (rollout(), retry()).prop_map(|(rollout, retry)| Steering::Cancel { rollout, retry }),
        1 => (rollout(), any::<bool>()).prop_map(|(rollout, relapsed)| Steering::Retry { rollout, relapsed }),
        4 => (rollout(), skipped, retry())
            .prop_map(|(rollout, (sites, zone), retry)| Steering::Skip { rollout, sites, zone, retry }),
        4 => (option::weighted(0.6, zone()), lasts(), weighted(0.4))
            .prop_map(|(zone, lasts, expires)| Steering::Freeze { zone, lasts, expires }),
        4 => Just(Steering::Reapply),
    ]
}

pub fn command(rollout: Key, command: Command) -> Edit {
    Edit::Steer(Action::Rollout(rollout, command).into())
}

/// The selector of a zone's sites.
pub fn zone_selector(zone: &str) -> String {
    format!("{ZONE}={zone}")
}

impl Steering {
    /// Whether it leaves every site able to finish.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Steering::Cancel { .. } | Steering::Skip { .. })
    }

    /// Its edits if it comes at this time, each with its own time. `git` gives the manifests of a moment.
    pub fn edits(&self, at: i64, git: impl Fn(i64) -> Vec<(Kind, Value)>) -> Vec<(i64, Edit)> {
        let of = |rollout: &usize, asked| command(cgu_key(&rollout_name(*rollout)), asked);
        let of_hub = |asked| Edit::Steer(Action::Hub(asked).into());
        let selector = |zone: &Option<&str>| zone.map(|zone| zone_selector(zone).parse::<SiteSelector>().unwrap());
        let retry =
            |rollout, after: &Option<i64>| Some((at + (*after)?, of(rollout, Command::Retry { relapsed: false })));
        let (first, later) = match self {
            Steering::Pause { rollout, lasts } => {
                (of(rollout, Command::Pause), Some((at + lasts, of(rollout, Command::Resume))))
            }
            Steering::Resume(rollout) => (of(rollout, Command::Resume), None),
            Steering::Cancel { rollout, retry: after } => (of(rollout, Command::Cancel), retry(rollout, after)),
            Steering::Retry { rollout, relapsed } => (of(rollout, Command::Retry { relapsed: *relapsed }), None),
            Steering::Skip { rollout, sites, zone, retry: after } => {
                let sites = sites.iter().map(|site| (*site).into()).collect();
                (of(rollout, Command::Skip { sites, selector: selector(zone) }), retry(rollout, after))
            }
            Steering::Freeze { zone, lasts, expires } => {
                let until = expires.then(|| moment("0:00") + TimeDelta::seconds(at + lasts));
                let unfreeze = (at + lasts, of_hub(HubCommand::Unfreeze { selector: selector(zone) }));
                (of_hub(HubCommand::Freeze { selector: selector(zone), until }), (!expires).then_some(unfreeze))
            }
            Steering::Reapply => (Edit::Reapply(git(at).into()), None),
        };
        [(at, first)].into_iter().chain(later).collect()
    }
}
