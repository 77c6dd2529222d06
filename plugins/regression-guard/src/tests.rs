//! The decisions, on fleets that are small enough to reason about.

use tranche_sdk::{
    Time,
    results::{ClusterResult, EarlierRollout, LabelGroup},
};

use crate::{
    evidence::Sample,
    judgement::{Admission, Judgement, Rollout},
    labels::{self, Label},
    normal,
    settings::Settings,
    sites::{self, Circumstances, MINUTE, Site, Standing, Standing::*},
    slices::{FLEET, Slices},
    words,
};

const SITES: usize = 1000;
const WAITING: Site = Site::WAITING;

/// A label's key, and its value on each site.
type Labelling<'a> = (&'a str, &'a dyn Fn(usize) -> usize);

fn shared(labellings: &[Labelling], sites: &[Site]) -> Vec<Label> {
    let mut groups = std::collections::BTreeMap::<_, Vec<u32>>::new();
    for (key, value) in labellings {
        (0..sites.len())
            .for_each(|site| groups.entry((key.to_string(), value(site).to_string())).or_default().push(site as u32));
    }
    let groups = groups.into_iter().map(|((key, value), clusters)| LabelGroup { key, value, clusters });
    labels::shared(groups.collect(), sites, &Settings::default())
}

/// Ten cards and three models, independent of each other.
fn slices() -> Slices {
    Slices::new(shared(&[("nic", &|site| site % 10), ("model", &|site| site % 3)], &[WAITING; SITES]), SITES)
}

/// A fleet whose first sites started together.
fn started(count: usize, standing: impl Fn(usize) -> Standing) -> Vec<Site> {
    (0..SITES)
        .map(|site| {
            if site < count { Site { standing: standing(site), started_at: Some(0), failed_at: None } } else { WAITING }
        })
        .collect()
}

fn failing(count: usize, fails: impl Fn(usize) -> bool) -> Vec<Site> {
    started(count, |site| if fails(site) { Failed } else { Complete })
}

fn judge(slices: &Slices, sites: &[Site], resumed_at: Option<u64>) -> Judgement {
    let settings = &Settings::default();
    Rollout { settings, sites, slices, rates: &[0.03; SITES], window: Some(500), released: &[], resumed_at }.judge()
}

/// The selectors of what is held, with `all` for the rollout.
fn held(slices: &Slices, sites: &[Site]) -> Vec<String> {
    let Judgement { held, failing, .. } = judge(slices, sites, None);
    held.iter().map(|finding| slices.selector(finding.slice)).chain(failing.map(|_| "all".into())).collect()
}

#[test]
fn the_likelihood_ratio_averages_one_under_a_good_release() {
    let (sites, rate) = (12, 0.06_f64);
    let mut ways = 1.0;
    let mean = (0..=sites).map(|failed| {
        let chance = ways * rate.powi(failed as i32) * (1.0 - rate).powi((sites - failed) as i32);
        ways *= f64::from(sites - failed) / f64::from(failed + 1);
        chance * Sample { sites, failed, expected: rate * f64::from(sites) }.log_ratio().exp()
    });
    assert!((mean.sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn it_names_a_value_a_pair_two_slices_or_the_whole_release() {
    let named = |fails: fn(usize) -> bool| held(&slices(), &failing(300, fails));
    assert_eq!(named(|site| site % 41 == 0), [""; 0]);
    assert_eq!(named(|site| site % 10 == 4), ["nic=4"]);
    assert_eq!(named(|site| site % 20 == 4 || site % 41 == 0), ["nic=4"]);
    assert_eq!(named(|site| site % 30 == 4), ["model=1,nic=4"]);
    assert_eq!(named(|site| site % 10 == 4 || site % 30 == 5), ["nic=4", "model=2,nic=5"]);
    assert_eq!(named(|site| site % 7 == 0), ["all"]);
}

#[test]
fn a_value_of_which_only_one_part_has_been_tried_is_held_only_there() {
    let mut sites = failing(300, |site| site % 10 == 4);
    (0..300).filter(|site| site % 10 == 4 && site % 3 != 1).for_each(|site| sites[site] = WAITING);
    assert_eq!(held(&slices(), &sites), ["model=1,nic=4"]);
}

#[test]
fn quick_failures_are_weighed_against_the_sites_still_in_flight() {
    let sites = started(300, |site| if site % 41 == 40 { Failed } else { InFlight });
    assert_eq!(held(&slices(), &sites), [""; 0]);
}

#[test]
fn later_starts_do_not_dilute_earlier_failures() {
    let mut sites = started(900, |site| if site < 8 { Failed } else { InFlight });
    sites[8..900].iter_mut().for_each(|site| site.started_at = Some(MINUTE));
    assert_eq!(held(&slices(), &sites), ["all"]);
}

#[test]
fn the_quickest_successes_do_not_open_the_ramp() {
    let room = |complete: usize| {
        let sites = started(20, |site| if site < complete { Complete } else { InFlight });
        judge(&slices(), &sites, None).rooms[FLEET].unwrap()
    };
    assert_eq!([0, 16, 20].map(room), [0, 16, 100]);
}

#[test]
fn a_resume_answers_for_the_rollout_and_not_for_a_slice() {
    let (slices, sites) = (slices(), failing(300, |site| site % 10 == 4 || site % 7 == 0));
    assert_eq!(held(&slices, &sites), ["nic=4", "all"]);
    let resumed = judge(&slices, &sites, Some(MINUTE));
    assert!(matches!(resumed.admission(&slices, 994), Admission::SliceHeld(_)));
    assert!(matches!(resumed.admission(&slices, 995), Admission::Within(_)));
}

#[test]
fn unique_constant_repeated_and_status_labels_are_passed_over() {
    let half = &|site| site % 2;
    let all: [Labelling; 5] = [
        ("name", &|site| site),
        ("vendor", &|_| 0),
        ("nic", half),
        ("port", half),
        ("lcm.openshift.io/prep", &|site| site % 3),
    ];
    let (useful, left_out) = labels::useful(shared(&all, &[WAITING; SITES]), SITES);
    assert_eq!((Vec::from_iter(useful.iter().map(|label| label.key.as_str())), left_out), (vec!["nic"], 0));
}

#[test]
fn sites_that_start_together_stay_within_the_ramp_of_every_slice_whichever_another_gate_holds() {
    let values = [2_usize, 3, 5, 7, 11].map(|count| move |site| site % count);
    let all = Vec::from_iter(["a", "b", "c", "d", "e"].into_iter().zip(&values).map(|(key, value)| (key, value as _)));
    let (slices, settings) = (Slices::new(shared(&all, &[WAITING; SITES]), SITES), &Settings::default());
    let settings = &Settings { first_sites: Some(64), ..settings.clone() };
    let (sites, rates) = (&[WAITING; SITES], &[0.03; SITES]);
    let judgement =
        Rollout { settings, sites, slices: &slices, rates, window: Some(500), released: &[], resumed_at: None }.judge();
    for only in 0..slices.count() {
        let mut started = vec![];
        for site in (0..SITES).filter(|site| slices.has(only, *site)) {
            let Admission::Within(limit) = judgement.admission(&slices, site) else { panic!("{site} has no limit") };
            started.extend((started.len() < limit as usize).then_some(site));
        }
        let count = |slice| started.iter().filter(|site| slices.has(slice, **site)).count() as u32;
        assert!(started.len() >= 6, "{}", slices.selector(only));
        assert!((0..slices.count()).all(|slice| judgement.rooms[slice].is_none_or(|room| count(slice) <= room)));
    }
}

/// Whether the rollout is held after a resume at minute 10. Of 300 sites that had started, a seventh had failed by then, and
/// those of `later` fail after it.
fn is_held_after_a_resume(later: fn(usize) -> bool) -> bool {
    let mut sites = failing(300, |site| site % 7 == 0 || later(site));
    for (at, site) in sites.iter_mut().enumerate().filter(|(_, site)| site.standing == Failed) {
        site.failed_at = Some(if at % 7 == 0 { 10 } else { 11 } * MINUTE);
    }
    judge(&slices(), &sites, Some(10 * MINUTE)).failing.is_some()
}

#[test]
fn after_a_resume_the_sites_that_were_in_flight_hold_again_if_more_fail_than_is_normal() {
    assert!(is_held_after_a_resume(|site| site % 7 == 1));
    assert!(!is_held_after_a_resume(|_| false));
    // Every site that was still in flight fails, and that is 2% of those that started with them.
    assert!(!is_held_after_a_resume(|site| site % 49 == 48));
}

/// The normal percentage of a region of 100 sites, after rollouts in each of which so many of so many of them failed.
fn learnt(rollouts: &[(usize, usize)]) -> f64 {
    let labels = shared(&[("region", &|site| site / 100)], &[WAITING; SITES]);
    let rollout = |&(failed, of): &(usize, usize)| EarlierRollout {
        failed: (0..failed as u32).collect(),
        complete: (failed as u32..of as u32).chain(100..SITES as u32).collect(),
    };
    let rates = normal::rates(&labels, SITES, &Vec::from_iter(rollouts.iter().map(rollout)), 0.03);
    assert_eq!(rates[100], 0.03);
    (100.0 * rates[99]).round()
}

#[test]
fn history_raises_a_rate_that_is_usual() {
    assert_eq!(learnt(&[(10, 100), (10, 100)]), 13.0);
    assert_eq!(learnt(&[(8, 100), (100, 100), (12, 100), (10, 100)]), 12.0);
    assert_eq!(learnt(&[(0, 5), (1, 5)].repeat(8)), 13.0);
}

#[test]
fn no_bad_night_becomes_normal() {
    assert_eq!(learnt(&[(15, 100)]), 3.0);
    assert_eq!(learnt(&[(15, 100), (0, 2)]), 3.0);
    assert_eq!(learnt(&[(30, 100), (1, 100)]), 3.0);
    assert_eq!(learnt(&[[(2, 100); 13].as_slice(), &[(100, 100), (60, 100), (18, 100)]].concat()), 3.0);
    assert_eq!(learnt(&[(50, 100); 4]), 3.0);
}

#[test]
fn a_completed_site_fails_once_it_has_been_broken_for_longer_than_a_reboot() {
    let started_at = Some(Time { unix_millis: 0 });
    let results = [ClusterResult {
        name: "a".into(),
        status: "Complete".into(),
        batch: Some(1),
        started_at,
        ..Default::default()
    }];
    let at = |minute| {
        let broken = [("a".into(), 10 * MINUTE)].into();
        let (sites, next) =
            sites::read(&results, &Circumstances { now: minute * MINUTE, broken, ..Default::default() });
        (sites[0].standing, next)
    };
    assert_eq!([29, 30].map(at), [(Complete, Some(30 * MINUTE)), (Failed, None)]);
}

#[test]
fn a_stage_is_a_legal_name_and_differs_where_selectors_do() {
    let long = format!("example.com/{}=_{}", "k".repeat(47), "v".repeat(62));
    let [short, prefixed, long] = ["nic=e810", "example.com/nic=e810", &long].map(words::stage);
    assert!(short.starts_with("nic-e810-") && prefixed.starts_with("nic-e810-") && short != prefixed);
    assert!(long.len() <= 63 && !long.contains("--"), "{long}");
}
