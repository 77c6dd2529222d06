//! A random campaign, with its fleet and all that happens to them.

use std::ops::Range;

use chrono::TimeDelta;
use itertools::Itertools;
use proptest::{collection::vec, option, prelude::*, sample::select};
use tranche_sim::world::{Fault, Faults, LinkedHub, LinkedHubs};

use crate::{campaigns::setup::*, support::*};

/// Until then faults strike, sites come and go, and hubs are cut off.
pub const UNREST: i64 = 240;
pub const RINGS: [&str; 3] = ["lab", "pilot", "rest"];

#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    /// The sites of each hub. With more than one there is a top hub too.
    fleets: Vec<Fleet>,
    is_image_based: bool,
    pub max_concurrency: u32,
    pub threshold: u32,
    pub soak: i64,
    pub needs_approval: bool,
    retries: u32,
    pilot: u32,
    faults: Vec<Fault>,
    commands: Vec<(i64, i64, Command)>,
}

#[derive(Clone, Debug)]
struct Fleet {
    sites: Vec<Site>,
    cut_off: Option<Range<i64>>,
}

#[derive(Clone, Debug)]
struct Site {
    version: &'static str,
    is_in_lab: bool,
    takes: i64,
    trouble: Option<(Trouble, i64)>,
}

#[derive(Clone, Copy, Debug)]
enum Trouble {
    FailsOnce,
    FailsForGood,
    /// It times out, and its upgrade finishes all the same.
    FinishesLate,
    GoesOffline,
    Joins,
    Leaves,
    IsRelabelled,
}

/// Each is undone some minutes later, but for a skip.
#[derive(Clone, Copy, Debug)]
enum Command {
    Pause,
    Freeze,
    Cancel,
    Skip,
}

fn any_site() -> impl Strategy<Value = Site> {
    use Trouble::*;
    let version =
        prop_oneof![20 => Just(V16), 2 => Just("4.17.3"), 2 => Just(V17), 1 => select(vec![V18, "4.18.12", "4.15.2"])];
    let troubles =
        select(vec![FailsOnce, FailsOnce, FailsForGood, FinishesLate, GoesOffline, Joins, Leaves, IsRelabelled]);
    (version, prop::bool::weighted(0.15), 1..8i64, option::weighted(0.25, (troubles, 0..UNREST / 2)))
        .prop_map(|(version, is_in_lab, takes, trouble)| Site { version, is_in_lab, takes, trouble })
}

pub fn any_case() -> impl Strategy<Value = Case> {
    use Command::*;
    let cut_off = option::weighted(0.4, (0..UNREST / 2, 5..UNREST / 2).prop_map(|(from, length)| from..from + length));
    let fleets = vec((vec(any_site(), 4..8), cut_off).prop_map(|(sites, cut_off)| Fleet { sites, cut_off }), 1..4);
    let promotion = (select(vec![50, 80, 95, 100]), select(vec![0, 15, 30]), any::<bool>());
    let commands = vec((0..UNREST / 2, 5..40i64, select(vec![Pause, Freeze, Cancel, Skip])), 0..3);
    let faults = proptest::sample::subsequence(Fault::ALL.to_vec(), 0..8);
    (any::<u64>(), fleets, prop::bool::weighted(0.3), 1..5u32, promotion, 0..3u32, 1..4u32, faults, commands).prop_map(
        |(
            seed,
            fleets,
            is_image_based,
            max_concurrency,
            (threshold, soak, needs_approval),
            retries,
            pilot,
            faults,
            commands,
        )| Case {
            seed,
            fleets,
            is_image_based,
            max_concurrency,
            threshold,
            soak,
            needs_approval,
            retries,
            pilot,
            faults,
            commands,
        },
    )
}

fn minutes(count: i64) -> TimeDelta {
    TimeDelta::minutes(count)
}

impl Case {
    fn spans_hubs(&self) -> bool {
        self.fleets.len() > 1
    }

    /// Whether the hub of this name was cut off at some time of a span.
    pub fn was_cut_off(&self, hub: &str, span: Range<TimeDelta>) -> bool {
        let cut_off = &self.fleets[hub["hub-".len()..].parse::<usize>().unwrap()].cut_off;
        cut_off.as_ref().is_some_and(|it| minutes(it.start) <= span.end && span.start <= minutes(it.end))
    }

    pub fn hubs(&self) -> LinkedHubs {
        let mut fleets = self
            .fleets
            .iter()
            .enumerate()
            .map(|(number, fleet)| (fleet, self.with_faults(fleet.hub(number), number)))
            .collect_vec();
        let top = if self.spans_hubs() { self.with_faults(hub(&[], &[]), 9) } else { fleets.remove(0).1 };
        let mut top = top.campaign([self.spec()]);
        top.setup.approves_after = Some(minutes(3));
        for (at, length, command) in &self.commands {
            let (word, undoing) = match command {
                Command::Pause => (tell(Say::Pause), Some(tell(Say::Resume))),
                Command::Freeze => (freeze(None, None), Some(unfreeze())),
                Command::Cancel => (tell(Say::Cancel), Some(tell(Say::Retry { relapsed: false }))),
                Command::Skip => (skipping("h0-3"), None),
            };
            top.setup
                .edits
                .extend([(minutes(*at), word)].into_iter().chain(undoing.map(|it| (minutes(at + length), it))));
        }
        let linked = fleets.into_iter().enumerate().map(|(number, (fleet, hub))| LinkedHub {
            cut_off: fleet.cut_off.iter().map(|it| minutes(it.start)..minutes(it.end)).collect(),
            ..LinkedHub::new(format!("hub-{number}"), hub.setup)
        });
        LinkedHubs::new(top.setup, linked.collect(), PLUGINS.clone()).unwrap()
    }

    fn with_faults(&self, mut hub: Hub, number: usize) -> Hub {
        let chances = self.faults.iter().map(|fault| (*fault, 0.02)).collect();
        hub.setup.faults = Faults { chances, delay: TimeDelta::seconds(4), until: minutes(UNREST), at_write: None };
        hub.setup.seed = self.seed.wrapping_add(number as u64);
        hub
    }

    fn spec(&self) -> Value {
        let mut spec = json!({
            "rings": [lab_ring(), { "name": "pilot", "count": self.pilot }, { "name": "rest" }],
            "strategy": { "maxConcurrency": self.max_concurrency },
            "promotion": { "threshold": format!("{}%", self.threshold), "soak": format!("{}m", self.soak), "approval": self.needs_approval },
            "stragglers": { "retries": self.retries, "after": "15m" },
            "keepRollouts": 2,
        });
        if self.is_image_based {
            spec["hops"] = json!([{ "version": V17, "managedPolicies": ["p17"] }, image_based_hop(V18)]);
        }
        if self.spans_hubs() {
            spec["hubs"] = json!({ "selector": { "matchLabels": { "role": "hub" } }, "grantDuration": "30m" });
        }
        spec
    }
}

impl Fleet {
    fn hub(&self, number: usize) -> Hub {
        let names = (0..self.sites.len()).map(|site| format!("h{number}-{site}")).collect_vec();
        names.iter().zip(&self.sites).fold(named_sites(&names), |hub, (name, site)| site.set_up(hub, name))
    }
}

impl Site {
    fn set_up(&self, hub: Hub, name: &str) -> Hub {
        let lab = |is_in: bool| json!({ "lab": is_in.then_some("true") });
        let mut hub = hub
            .label(name, merged(lab(self.is_in_lab), version_label(self.version)))
            .takes(name, &format!("{}:00", self.takes));
        let Some((trouble, at)) = self.trouble else { return hub };
        let (at, later) = (format!("{at}:00"), format!("{}:00", at + 25));
        match trouble {
            Trouble::FailsOnce => failing_once(hub, name),
            Trouble::FailsForGood => hub.stuck(name),
            Trouble::FinishesLate => hub.takes(name, "14:00").site(name, |site| site.finishes_after_withdrawal = true),
            Trouble::GoesOffline => hub.cut_off(name, &at, Some(&later)),
            Trouble::Leaves => hub.at(&at, Edit::Delete(Kind::ManagedCluster, Key::global(name))),
            Trouble::IsRelabelled => hub.at(&at, relabel(name, lab(!self.is_in_lab))),
            Trouble::Joins => {
                let place =
                    hub.setup.objects.iter().position(|(_, object)| object["metadata"]["name"] == name).unwrap();
                let (kind, object) = hub.setup.objects.remove(place);
                hub.at(&at, Edit::Create(kind, object))
            }
        }
    }
}
