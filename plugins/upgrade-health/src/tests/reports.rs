use super::*;
use crate::{health::Verdict, report::condition};

fn shown(sites: &[(&str, Health)]) -> String {
    let condition = condition(sites).expect("a condition");
    format!("{:?} {}: {}", condition.status, condition.reason, condition.message)
}

fn slow(minutes: u64) -> Health {
    health(updating(99, "dns"), &[("dns", working(minutes))])
}

#[test]
fn the_counts_come_first_and_then_the_worst_sites() {
    let off = health(at(NEW), &[("samples", operator(NEW).with("Available=True Removed", 9, ""))]);
    assert_eq!(
        shown(&[("a", off), ("b", slow(31)), ("c", slow(50)), ("d", slow(31))]),
        "Some(true) Slow: 4 in flight: 3 slow, 1 complete. \
         c is slow: working towards 4.16.3: waiting on dns for 50 min. \
         b, d are slow: working towards 4.16.3: waiting on dns for 31 min. \
         a is complete: at 4.16.3. samples (Removed) is switched off on a"
    );
}

#[test]
fn one_failing_site_makes_the_condition_false_and_otherwise_one_unknown_site_makes_it_unknown() {
    let sites = [("a", slow(40)), ("b", Health::unknown("away")), ("c", Health::new(Verdict::Failing, "down"))];
    assert!(shown(&sites).starts_with("Some(false) Failing: 3 in flight: 1 failing, 1 unknown, 1 slow. c is failing"));
    assert!(shown(&sites[..2]).starts_with("None Unknown: "));
    assert!(condition(&[]).is_none());
}

#[test]
fn the_longest_names_and_texts_of_500_sites_fit_a_message() {
    let names: Vec<_> = (0..500).map(|number| format!("{number:063}")).collect();
    let health = |number: usize| Health {
        switched_off: vec![format!("{:063} (Unmanaged)", number % 9)],
        ..Health::new(Verdict::Progressing, format!("{} {}", number % 50, "é".repeat(9000)))
    };
    let sites: Vec<_> = names.iter().enumerate().map(|(number, name)| (name.as_str(), health(number))).collect();
    let message = condition(&sites).expect("a condition").message;
    assert!(
        message.len() <= 4096 && message.contains(" and 7 more are ") && message.contains("And 450 more"),
        "{message}"
    );
}

#[test]
fn a_site_with_something_amiss_makes_the_condition_unknown() {
    let refusing = |version: Object| version.with("ReleaseAccepted=False", 9, "unsigned");
    for version in [
        updating(10, "dns").with("Failing=True UpdatePayloadFailed", 200, "Could not update role x"),
        refusing(at(OLD).set("/spec/desiredUpdate/version", NEW.into())),
        refusing(updating(10, "dns")),
    ] {
        let shown = shown(&[("a", slow(40)), ("b", health(version, &[]))]);
        assert!(shown.starts_with("None Slow: "), "{shown}");
    }
}
