//! Random campaigns, on one hub and over several, with faults, churn, commands and hubs that are cut off.

mod case;
mod checker;

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_sim::world::{LinkedHubs, Step, Stop};

use self::{case::Case, checker::CampaignChecker};
pub use self::{case::any_case, checker::SITUATIONS};
use super::{
    check::{CheckResult, ensure},
    recorder::Recorder,
    runner::{describe_happening, same},
    seeds::Played,
};
use crate::support::*;

/// Long after every campaign has ended, if its operator resumes each hold.
const LIMIT: TimeDelta = TimeDelta::hours(72);

pub struct CampaignRun {
    result: CheckResult,
    covered: BTreeSet<String>,
    hubs: LinkedHubs,
}

pub fn run_case(case: &Case, _: Recorder) -> CampaignRun {
    let (mut hubs, mut checker) = (case.hubs(), CampaignChecker::new(case));
    let result = play(&mut hubs, &mut checker).map_err(|fault| format!("at {}: {fault}", clock(hubs.now())));
    CampaignRun { result, covered: checker.covered, hubs }
}

fn play(hubs: &mut LinkedHubs, checker: &mut CampaignChecker) -> CheckResult {
    loop {
        match hubs.step(LIMIT).map_err(|error| error.to_string())?.step {
            Step::Stopped(stop) => {
                ensure!(stop == Stop::Quiet, "7: the hubs never come to rest");
                return checker.check_end(hubs);
            }
            _ => checker.check_step(hubs)?,
        }
    }
}

impl Played for CampaignRun {
    fn outcome(&self) -> (CheckResult, BTreeSet<String>, BTreeSet<&'static str>) {
        (self.result.clone(), self.covered.clone(), BTreeSet::new())
    }

    fn is_same_as(&self, other: &CampaignRun) -> CheckResult {
        self.hubs.worlds().iter().zip(other.hubs.worlds()).try_for_each(|(one, other)| same(one.trace(), other.trace()))
    }

    fn timeline(&self) -> String {
        let all = self
            .hubs
            .worlds()
            .iter()
            .enumerate()
            .flat_map(|(hub, world)| world.trace().iter().map(move |it| (hub, it)));
        let lines = all
            .sorted_by_key(|(_, it)| it.at)
            .filter_map(|(hub, it)| Some(format!("{} hub {hub}: {}", clock(it.at), describe_happening(&it.what)?)));
        lines.format("\n").to_string()
    }
}
