use tranche_api::policy::digest;

use super::*;

const RISK: f64 = 0.01;

/// A number below `bound` that follows from the words, and from nothing else.
fn draw(words: impl fmt::Debug, bound: u64) -> u64 {
    digest([format!("{words:?}")]) % bound
}

/// Sites with a name, an uneven `nic`, a `region` and this many labels that mean nothing.
fn fleet(size: usize, more: usize) -> Vec<Labels> {
    let site = |site: usize| {
        let nic = if draw((site, "nic"), 10) == 0 { "e810" } else { "x710" };
        let own = [("name", format!("s{site}")), ("nic", nic.into()), ("region", format!("r{}", site % 4))];
        let others = (0..more).map(|key| (format!("k{key}").into(), draw((site, key), 2 + key as u64 % 9).to_string()));
        own.into_iter().map(|(key, value)| (key.into(), value)).chain(others).map(|(k, v)| (k, v.into())).collect()
    };
    (0..size).map(site).collect()
}

fn index(sites: &[Labels]) -> LabelIndex {
    LabelIndex::new(&sites.iter().collect_vec(), |_| true)
}

fn search(sites: &[Labels], fails: impl Fn(usize, &Labels) -> bool) -> Shared {
    index(sites).search(sites.iter().enumerate().map(|(site, labels)| Some(fails(site, labels))).collect(), RISK)
}

fn selectors(shared: &Shared) -> Vec<&str> {
    shared.slices.iter().map(|slice| slice.selector.as_str()).collect()
}

/// Two sites in a hundred fail on any night.
fn is_unlucky(night: usize, site: usize) -> bool {
    draw((night, site, "luck"), 50) == 0
}

#[test]
fn the_chance_is_that_of_fishers_test() {
    // Of eight cups, four had the milk first. A taster picks four, and three or more are right in 17 of 70 ways.
    let index = index(&fleet(8, 0));
    assert!((index.log_tail((3, 4), (4, 8)).exp() - 17.0 / 70.0).abs() < 1e-9);
    assert!((index.log_tail((4, 4), (4, 8)).exp() - 1.0 / 70.0).abs() < 1e-9);
}

#[test]
fn the_label_of_the_broken_sites_is_named_among_200() {
    let shared = search(&fleet(1000, 200), |site, it| is_unlucky(0, site) || (it["nic"] == "e810" && site % 3 > 0));
    assert_eq!((shared.verdict, selectors(&shared)), (SharedVerdict::Found, vec!["nic=e810"]));
}

#[test]
fn failures_that_follow_no_label_name_one_no_more_often_than_the_risk() {
    let index = index(&fleet(500, 200));
    let night = |night| index.search((0..500).map(|site| Some(is_unlucky(night, site))).collect(), RISK).verdict;
    let verdicts = (0..300).map(night).collect_vec();
    assert!(verdicts.iter().filter(|it| **it == SharedVerdict::Found).count() <= 3);
    assert!(verdicts.iter().filter(|it| **it == SharedVerdict::Nothing).count() >= 290);
}

#[test]
fn a_pair_is_named_as_one_and_two_faults_as_two() {
    let sites = fleet(2000, 5);
    let pair = search(&sites, |site, it| is_unlucky(1, site) || (it["nic"] == "e810" && it["region"] == "r2"));
    assert_eq!(selectors(&pair), ["nic=e810,region=r2"]);
    let either = search(&sites, |_, it| it["nic"] == "e810" || it["region"] == "r2");
    assert_eq!(selectors(&either), ["region=r2", "nic=e810"]);
}

#[test]
fn a_label_that_only_goes_along_is_not_named_and_one_on_the_same_sites_is() {
    let mut sites = fleet(1000, 0);
    for (site, labels) in sites.iter_mut().enumerate() {
        let is_e810 = labels["nic"] == "e810";
        labels.extend((is_e810 || site % 20 == 0).then(|| ("rack".into(), "new".into())));
        labels.extend((!is_e810).then(|| ("tuned".into(), "".into())));
    }
    let shared = search(&sites, |_, it| it["nic"] == "e810");
    let failed = sites.iter().filter(|it| it["nic"] == "e810").count();
    let others = sites.len() - failed;
    assert_eq!(
        shared.slices.iter().map(Slice::to_string).collect_vec(),
        [format!(
            "{failed} of {failed} with nic=e810 failed, against 0 of {others} others (the same sites have !tuned)"
        )]
    );
}

#[test]
fn where_nothing_can_be_told_it_says_why() {
    let two_of_five = (0..5).map(|site| [("nic".into(), if site < 2 { "e810" } else { "x710" }.into())].into());
    assert_eq!(search(&two_of_five.collect_vec(), |site, _| site < 2).verdict, SharedVerdict::TooFew);
    assert_eq!(search(&vec![Labels::new(); 100], |site, _| site < 30).verdict, SharedVerdict::NoLabels);
    assert_eq!(search(&fleet(100, 3), |_, _| true).verdict, SharedVerdict::NoOthers);
}
