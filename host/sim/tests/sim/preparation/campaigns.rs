//! A campaign's pre-caching, under which its rollout may wait for long before it starts.

use super::*;

/// A campaign of one ring and one hop, which pre-caches in a window that opens at this time.
fn pre_caching_at(start: &str) -> Hub {
    let spec = json!({
        "clusterSelector": { "matchLabels": { "role": "site" } },
        "hops": [{ "version": "4.17.20", "managedPolicies": ["p"] }],
        "rings": [{ "name": "all" }],
        "strategy": { "maxConcurrency": 1 },
        "regressionGuard": false,
        "preCaching": { "windows": [{ "start": start, "end": "06:00" }], "defaultZone": "UTC" },
    });
    let hub = fleet(&["a"]).label("a", json!({ "role": "site", "openshiftVersion": "4.16.30" }));
    hub.with(Kind::Campaign, json!({ "metadata": { "namespace": "default", "name": UP }, "spec": spec }))
}

#[test]
fn an_edit_reaches_the_rollout_that_waits_for_its_window() {
    let edit = Edit::Patch(Kind::Campaign, cgu_key(UP), json!({ "spec": { "preCaching": { "windows": null } } }));
    let run = pre_caching_at("05:00").at("20:00", edit).play_until("25:00");
    assert_eq!(job_events(&run, "a"), ["20 PreCaching Began"]);
}

#[test]
fn a_rollout_that_loses_its_last_cluster_before_its_start_makes_way_for_the_next() {
    let hub = pre_caching_at("01:00").at("10:00", relabel("a", json!({ "role": null })));
    let run = hub.play_until("20:00");
    let rollouts = &run.world.campaign(&cgu_key(UP)).unwrap().status.rollouts;
    assert_eq!(rollouts.iter().map(|it| (it.ended_at.is_some(), it.stopped.as_str())).collect_vec(), [(true, "")]);
}
