//! A campaign on a top hub, over the hubs `east` and `west`.

use itertools::Itertools;
use tranche_api::{
    campaign::{CampaignStatus, HubState},
    steering::Verb,
};
use tranche_sim::world::{Action, LinkedHub, LinkedHubs};

use super::setup::*;
use crate::support::*;

struct Fleet {
    top: Hub,
    hubs: [LinkedHub; 2],
}

/// Each hub has six sites that take five minutes a hop: `e0` and on, and `w0` and on. `e0` is the lab.
fn fleet(specs: impl IntoIterator<Item = Value>, change: impl Fn(Hub, &str) -> Hub) -> Fleet {
    let hubs = ["east", "west"].map(|name| {
        let names = (0..6).map(|number| format!("{}{number}", &name[..1])).collect_vec();
        let hub = names.iter().fold(named_sites(&names), |hub, site| hub.takes(site, "5:00"));
        LinkedHub::new(name, change(if name == "east" { in_lab(hub, "e0") } else { hub }, name).setup)
    });
    let over_hubs = json!({ "hubs": { "selector": { "matchLabels": { "role": "hub" } }, "grantDuration": "20m" } });
    Fleet { top: hub(&[], &[]).campaign([over_hubs].into_iter().chain(specs)), hubs }
}

fn plain(specs: impl IntoIterator<Item = Value>) -> Fleet {
    fleet(specs, |hub, _| hub)
}

impl Fleet {
    fn at(self, at: &str, edit: Edit) -> Fleet {
        Fleet { top: self.top.at(at, edit), ..self }
    }

    fn cut_off_west(mut self, from: &str, until: &str) -> Fleet {
        self.hubs[1].cut_off.push(time(from)..time(until));
        self
    }

    fn play_until(self, limit: &str) -> LinkedHubs {
        played_to(LinkedHubs::new(self.top.setup, self.hubs.into(), PLUGINS.clone()).unwrap(), limit)
    }
}

fn played_to(mut hubs: LinkedHubs, limit: &str) -> LinkedHubs {
    hubs.run(time(limit)).unwrap();
    hubs
}

fn status(hubs: &LinkedHubs) -> &CampaignStatus {
    &hubs.top().campaign(&campaign_key()).unwrap().status
}

/// The minute of each start on the sites whose names begin so.
fn minutes(hubs: &LinkedHubs, prefix: &str) -> Vec<i64> {
    hubs.worlds()
        .iter()
        .flat_map(starts_in)
        .filter(|(_, site, _)| site.starts_with(prefix))
        .map(|(at, ..)| at)
        .sorted()
        .collect()
}

fn most_at_once(hubs: &LinkedHubs) -> i32 {
    let steps = hubs.worlds().iter().flat_map(|world| world.trace()).filter_map(|it| match it.what {
        TraceEvent::Enforced { .. } => Some((it.at, 1)),
        TraceEvent::Withdrawn { .. } => Some((it.at, -1)),
        _ => None,
    });
    steps.sorted().scan(0, |sum, (_, step)| Some(*sum + step).inspect(|next| *sum = *next)).max().unwrap()
}

#[test]
fn rings_and_concurrency_count_over_all_hubs() {
    let rings = json!({ "rings": [lab_ring(), { "name": "pilot", "count": 3 }, { "name": "rest" }], "strategy": { "maxConcurrency": 3 } });
    let hubs = plain([rings]).play_until("600:00");
    assert_eq!(verdict_in(hubs.top()), "True Completed: All 12 clusters have 4.18.9 or later");
    assert_eq!(status(&hubs).rings.iter().map(|ring| ring.counts.total).collect_vec(), [1, 3, 8]);
    assert_eq!((most_at_once(&hubs), minutes(&hubs, "").len()), (3, 24));
    assert!(minutes(&hubs, "w")[0] > minutes(&hubs, "e0")[1] + 60, "west waits for the lab on east");
}

#[test]
fn one_slot_passes_from_hub_to_hub() {
    let hubs = plain([one_ring(), json!({ "strategy": { "maxConcurrency": 1 } })]).play_until("600:00");
    assert_eq!((most_at_once(&hubs), &verdict_in(hubs.top())[..14]), (1, "True Completed"));
}

#[test]
fn failures_on_one_hub_stop_the_other() {
    let stuck = |hub: Hub, name: &str| {
        if name == "east" { (0..6).fold(hub, |hub, it| hub.stuck(&format!("e{it}"))) } else { hub }
    };
    let spec = json!({ "strategy": { "maxFailures": 1 }, "stragglers": { "retries": 0 } });
    let hubs = fleet([one_ring(), threshold("10%"), spec], stuck).play_until("600:00");
    assert_holds(&[verdict_in(hubs.top())], &["RingFailing", "2 have failed"]);
    assert_eq!(minutes(&hubs, "e").len(), 2);
    assert!(minutes(&hubs, "w").iter().all(|minute| *minute <= 22), "{:?}", minutes(&hubs, "w"));
}

#[test]
fn a_pause_a_freeze_and_a_cancel_reach_every_hub() {
    let retry = tell(Say::Retry { relapsed: false });
    for (stop, go) in
        [(tell(Say::Pause), tell(Say::Resume)), (freeze(None, None), unfreeze()), (tell(Say::Cancel), retry)]
    {
        let hubs = plain([one_ring(), threshold("50%")]).at("3:00", stop).at("100:00", go).play_until("99:00");
        assert_eq!(minutes(&hubs, "").len(), 2);
        assert!(verdict_in(played_to(hubs, "600:00").top()).starts_with("True Completed"));
    }
}

#[test]
fn a_skip_by_name_reaches_its_hub() {
    let hubs = plain([one_ring()]).at("3:00", skipping("w5")).play_until("600:00");
    assert_eq!(minutes(&hubs, "w5"), [0; 0]);
    assert_holds(&[verdict_in(hubs.top())], &["False", "1 were skipped"]);
}

#[test]
fn a_hub_that_is_cut_off_starts_nothing_past_its_grant_and_keeps_its_slot() {
    let hubs = plain([one_ring()]).cut_off_west("3:00", "300:00").play_until("299:00");
    let west = &status(&hubs).hubs[1];
    assert_eq!((west.state, status(&hubs).completed_at), (HubState::Silent, None));
    assert_eq!((minutes(&hubs, "w"), minutes(&hubs, "e").len(), most_at_once(&hubs)), (vec![0, 5, 10, 15], 12, 2));
    assert!(verdict_in(played_to(hubs, "600:00").top()).starts_with("True Completed"));
}

#[test]
fn what_a_silent_hub_last_reported_passes_no_ring() {
    let lab_on_west = |hub: Hub, name: &str| if name == "west" { in_lab(hub, "w0") } else { hub };
    let hubs = fleet([], lab_on_west).cut_off_west("30:00", "300:00").play_until("600:00");
    assert!(minutes(&hubs, "e1")[0] >= 360, "the soak begins again once it is back");
    assert!(verdict_in(hubs.top()).starts_with("True Completed"));
}

#[test]
fn a_hub_that_lacks_tranche_or_a_policy_holds_them_all() {
    let mut lacking_tranche = plain([]);
    lacking_tranche.hubs[1].lacks_tranche_until = time("100:00");
    let lacking_policy = fleet([], |mut hub, name| {
        let place = hub.setup.objects.iter().position(|(_, object)| object["metadata"]["name"] == "p18").unwrap();
        match name {
            "west" => {
                let (kind, policy) = hub.setup.objects.remove(place);
                hub.at("100:00", Edit::Create(kind, policy))
            }
            _ => hub,
        }
    });
    for (fleet, cause) in [(lacking_tranche, "may lack Tranche"), (lacking_policy, "the hub has no Policy p18")] {
        let hubs = fleet.play_until("99:00");
        assert_holds(&[verdict_in(hubs.top())], &["HubNotReady", "west: ", cause]);
        assert_eq!(minutes(&hubs, ""), [0; 0]);
        assert!(verdict_in(played_to(hubs, "600:00").top()).starts_with("True Completed"));
    }
}

#[test]
fn an_edit_of_a_policy_on_one_hub_holds_all_until_the_top_hub_accepts_it() {
    let edited = |hub: Hub, name: &str| if name == "east" { hub.at("74:00", revise("p18")) } else { hub };
    let hubs = fleet([], edited).at("200:00", tell(Say::Resume)).play_until("199:00");
    assert_holds(&[verdict_in(hubs.top())], &["HopEdited", "on east"]);
    let hubs = played_to(hubs, "600:00");
    let later = minutes(&hubs, "").into_iter().filter(|minute| *minute > 74).collect_vec();
    assert!(later[0] == 200 && later[1] > 260, "the lab goes first again: {later:?}");
    assert!(verdict_in(hubs.top()).starts_with("True Completed"));
}

#[test]
fn deleting_the_campaign_takes_it_off_every_hub() {
    let hubs = plain([one_ring()]).at("3:00", Edit::Delete(Kind::Campaign, campaign_key())).play_until("60:00");
    let left = |kind| hubs.worlds().iter().map(|world| world.list(kind).count()).sum::<usize>();
    assert_eq!(([Kind::HubWork, Kind::Campaign, CGU].map(left), minutes(&hubs, "").len()), ([0; 3], 2));
}

#[test]
fn a_retry_or_a_wider_selector_after_the_end_reaches_the_hubs_before_any_verdict() {
    let left_out =
        fleet([one_ring()], |hub, name| if name == "west" { hub.label("w5", json!({ "excluded": "" })) } else { hub });
    let failed = |hub: Hub, name: &str| if name == "west" { failing_once(hub, "w5") } else { hub };
    let failed = fleet([one_ring(), threshold("50%"), json!({ "stragglers": { "retries": 0 } })], failed);
    let wider = edit_campaign(json!({ "clusterSelector": { "matchExpressions": null } }));
    for fleet in [left_out.at("300:00", wider), failed.at("300:00", tell(Say::Retry { relapsed: false }))] {
        let hubs = fleet.play_until("600:00");
        assert_eq!(verdict_in(hubs.top()), "True Completed: All 12 clusters have 4.18.9 or later");
    }
}

#[test]
fn a_hub_whose_rollout_someone_has_cancelled_stops_the_other_until_it_is_resumed_there() {
    let resume = Edit::Steer(Action::Campaign(cgu_key("go-hub"), Say::Resume).into());
    let cancels = |hub: Hub, name: &str| match name {
        "east" => hub.at("7:00", steer("go-hub-all-1", Say::Cancel)).at("100:00", resume.clone()),
        _ => hub,
    };
    let hubs = fleet([one_ring(), threshold("50%")], cancels).play_until("99:00");
    assert_eq!(minutes(&hubs, "w"), [0, 5]);
    assert_holds(&[verdict_in(hubs.top())], &["Hub east says", "go-hub-all-1 ended with Cancelled"]);
    assert!(verdict_in(played_to(hubs, "600:00").top()).starts_with("True Completed"));
}

#[test]
fn a_freeze_outlasts_a_cancel_and_a_spec_without_its_hubs_still_stops_them() {
    let hubs = plain([one_ring()]).at("3:00", freeze(None, None)).at("4:00", tell(Say::Cancel)).play_until("60:00");
    assert!(hubs.hubs().all(|(_, world)| world.list(Kind::Request(Verb::Freeze)).count() == 1));

    let hubs = plain([one_ring()]).at("3:00", edit_campaign(json!({ "hubs": null }))).play_until("60:00");
    assert_eq!(minutes(&hubs, "").len(), 2);
}

#[test]
fn a_silent_hub_that_is_no_longer_selected_keeps_its_slot_until_its_grant_ends() {
    let hubs = plain([one_ring()]).cut_off_west("3:00", "9999:00").at("8:00", relabel("west", json!({ "role": null })));
    let hubs = hubs.play_until("600:00");
    assert_eq!(
        (most_at_once(&hubs), &verdict_in(hubs.top())[..]),
        (2, "True Completed: All 6 clusters have 4.18.9 or later")
    );
}

#[test]
fn a_copy_that_is_deleted_and_made_again_by_the_work_agent_waits_for_a_person() {
    let deletes = |hub: Hub, name: &str| {
        if name == "east" { hub.at("7:00", Edit::Delete(Kind::Campaign, cgu_key("go-hub"))) } else { hub }
    };
    let hubs = fleet([one_ring()], deletes).play_until("99:00");
    assert_eq!(minutes(&hubs, "e"), [0, 5]);
    assert_holds(&[verdict_in(hubs.top())], &["Hub east says", "without its status"]);
}
