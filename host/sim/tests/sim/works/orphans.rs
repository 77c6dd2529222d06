//! What a work applied stays on the site when the work is deleted.

use super::*;

fn key() -> Key {
    Key::new("a", "default.app-x")
}

fn propagation(run: &Run) -> Option<&str> {
    run.world.get(Kind::ManifestWork, &key())?["spec"]["deleteOption"]["propagationPolicy"].as_str()
}

/// Leaves the work of `a` as TALM makes it from a template with no `deleteOption`.
fn without_option() -> Edit {
    Edit::Patch(Kind::ManifestWork, key(), json!({ "spec": { "deleteOption": null } }))
}

fn is_deleted(run: &Run) -> bool {
    run.world.get(Kind::ManifestWork, &key()).is_none_or(|work| work["metadata"]["deletionTimestamp"].is_string())
}

#[test]
fn a_template_with_no_delete_option_is_orphaned_and_one_with_its_own_keeps_that() {
    let hub = works_hub(&["a"], &["app"]).cgu([]);
    assert_eq!(propagation(&hub.clone().play_until("0:30")), Some("Orphan"));
    let own = json!({ "spec": { "manifestWorkTemplate": { "deleteOption": { "propagationPolicy": "Foreground" } } } });
    let run = hub.amend("app", own).play_until("0:30");
    assert_eq!(propagation(&run), Some("Foreground"));
    assert_eq!(run.play_on().objects(), NOTHING);
}

#[test]
fn a_running_work_that_lacks_the_option_is_given_it() {
    let run = works_hub(&["a"], &["app"]).cgu([]).at("0:10", without_option()).play_until("0:30");
    assert_eq!(propagation(&run), Some("Orphan"));
    let run = run.play_on();
    assert_eq!((run.ending(), run.objects()), (format!("1:00 {ROLLED_OUT}"), vec![]));
}

#[test]
fn a_work_is_not_deleted_before_its_agent_has_the_option_and_holds_up_no_other_site() {
    let away = |site: &mut Behaviour| site.offline = vec![time("0:05")..time("60:00")];
    let hub = works_hub(&["a", "b"], &["app"]).site("a", away).cgu([strategy(1, 20)]);
    let run = hub.at("0:10", without_option()).play_until("59:00");
    assert_eq!((propagation(&run), is_deleted(&run)), (Some("Orphan"), false));
    assert_eq!(run.ending(), format!("11:00 {TOO_LONG}"));
    assert!(run.json(UP)["status"]["completedAt"].is_string());
    assert_eq!(run.play_on().objects(), NOTHING);
}

#[test]
fn a_kept_work_is_orphaned_before_it_goes_with_its_rollout_and_an_offline_site_delays_that_a_minute() {
    let hub = works_hub(&["a"], &["app"]).cgu([keeping_objects()]).at("5:00", without_option());
    let hub = hub.at("9:00", Edit::Delete(CGU, cgu_key(UP)));
    let run = hub.clone().play();
    assert_eq!((run.gone(), run.objects()), (vec!["9:00 up".into()], vec![]));

    let run = hub.site("a", |site| site.offline = vec![time("6:00")..time("60:00")]).play_until("59:00");
    assert_eq!(run.gone(), ["10:00 up"]);
    assert_eq!((propagation(&run), is_deleted(&run)), (Some("Orphan"), false));
}
