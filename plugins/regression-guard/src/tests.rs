//! The decisions, on fleets that are small enough to reason about.

use tranche_sdk::{
    Time,
    results::{ClusterResult, LabelGroup, Tally},
};

use crate::{
    census::Census,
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
const WAITING: Site = Site { standing: Waiting, started_at: None };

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
        .map(|site| if site < count { Site { standing: standing(site), started_at: Some(0) } } else { WAITING })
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
        let Admission::Within(limits) = judge(&slices(), &sites, None).admission(&slices(), 999) else { return 0 };
        limits.iter().find(|limit| limit.slice == FLEET).unwrap().room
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
fn unique_constant_repeated_and_consequent_labels_are_passed_over() {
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
fn the_largest_census_fits_the_default_state_and_reads_back() {
    let keys = Vec::from_iter((0..40).map(|key| format!("label-{key}")));
    let values = Vec::from_iter((0..40_usize).map(|key| move |site| site / (10 + key)));
    let mut all: Vec<Labelling> =
        Vec::from_iter(keys.iter().zip(&values).map(|(key, value)| (key.as_str(), value as _)));
    all.push(("openshiftVersion", &|site| site % 30));
    let census = Census::take(&labels::useful(shared(&all, &[WAITING; SITES]), SITES).0, SITES);
    assert_eq!(census.encode().len(), 252);
    assert_eq!(Census::decode(&census.encode()), Some(census));
    assert_eq!(["", "AAAA", "AAAAAAé", "BBBBBBB"].map(Census::decode), [None, None, None, None]);
}

#[test]
fn a_version_is_tested_by_what_sites_had_at_the_start() {
    let named = |fails: fn(usize) -> bool| {
        let nic: Labelling = ("nic", &|site| site % 5);
        let census = Census::take(&shared(&[("openshiftVersion", &|site| site % 4), nic], &[WAITING; SITES]), SITES);
        let sites = failing(600, fails);
        let upgraded = |site: usize| if sites[site].standing == Complete { 9 } else { site % 4 };
        let (labels, _) = census.follow(shared(&[("openshiftVersion", &upgraded), nic], &sites), &sites);
        held(&Slices::new(labels, SITES), &sites)
    };
    assert_eq!(named(|site| site % 37 == 36), [""; 0]);
    assert_eq!(named(|site| site % 4 == 2), ["openshiftVersion=2"]);
}

#[test]
fn history_raises_a_rate_that_is_usual_and_not_one_of_a_bad_release() {
    let labels = shared(&[("region", &|site| site % 10)], &[WAITING; SITES]);
    let fails = |site: usize| site % 100 == 1 || site % 20 == 2;
    let earlier =
        Vec::from_iter((0..SITES).map(|site| Tally { complete: (!fails(site)).into(), failed: fails(site).into() }));
    let percents =
        normal::rates(&labels, &earlier, 0.03)[..3].iter().map(|rate| (100.0 * rate).round()).collect::<Vec<_>>();
    assert_eq!(percents, [3.0, 13.0, 3.0]);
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
