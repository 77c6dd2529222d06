//! The world itself: what the other tests rely on.

mod children;
mod linked;
mod versions;

use tranche_sim::world::{Fault, Faults, Stop, World, WorldError};

use crate::support::*;

#[test]
fn a_run_repeats_for_its_seed_and_differs_for_another() {
    let play = |seed| {
        let mut hub = hub(&["a", "b", "c", "d"], &["p", "q"]).cgu([strategy(2, 60), labelling()]);
        hub.setup.seed = seed;
        hub.setup.site.takes = time("1:00")..=time("5:00");
        let chances = Fault::ALL.map(|fault| (fault, 0.02)).into();
        hub.setup.faults = Faults { chances, delay: time("0:03"), until: LIMIT, at_write: None };
        hub.play().world.trace().to_vec()
    };
    assert_eq!(play(1), play(1));
    assert_ne!(play(1), play(2));
}

#[test]
fn the_engine_hears_of_a_site_at_the_end_of_the_report_period() {
    let mut hub = hub(&["a"], &["p"]).cgu([]);
    hub.setup.report_period = Some(time("5:00"));
    assert_eq!(hub.play().spans(), ["a 0:00-5:00"]);
}

#[test]
fn a_run_stops_at_its_limit_or_when_nothing_more_can_happen() {
    let mut world = hub(&["a"], &["p"]).cgu([]).world();
    assert_eq!((world.run(time("0:30")).unwrap(), world.now()), (Stop::Limit, time("0:30")));
    assert_eq!(
        (world.run(LIMIT).unwrap(), world.now()),
        (Stop::Quiet, time("1:01")),
        "the site answers the withdrawal"
    );
}

#[test]
fn an_object_that_the_api_server_would_refuse_is_an_error() {
    let hub = hub(&["a", "b"], &[]).label("b", json!({ "zone": "north east" }));
    let Err(WorldError::Refused { index, message, .. }) = World::new(hub.setup, hub.plugins) else {
        panic!("accepted")
    };
    assert_eq!(index, 1);
    assert_holds(&[message], &["metadata.labels", "north east"]);
}

#[test]
fn work_that_never_lets_time_pass_is_an_error() {
    let mut hub = hub(&["a"], &[]);
    hub.setup.edits = vec![(time("1:00"), drift("a", "p", true)); 11_000];
    assert!(matches!(hub.world().run(LIMIT), Err(WorldError::Livelock { at, .. }) if at == time("1:00")));
}

#[test]
fn a_change_under_way_finishes_offline_and_is_reported_on_return() {
    let run = hub(&["a"], &["p"]).site("a", |site| site.offline = vec![time("0:30")..time("5:00")]).cgu([]).play();
    let news = run.lines(|what| match what {
        TraceEvent::Connection { online, .. } => Some(format!("online {online}")),
        TraceEvent::Compliance { compliant, .. } => Some(format!("compliant {compliant}")),
        _ => None,
    });
    assert_eq!(news, ["0:30 online false", "5:00 online true", "5:00 compliant true"]);
}

#[test]
fn a_site_that_rounds_its_times_finishes_on_the_nearest_mark_after_its_start() {
    let done_at = |hub: Hub, takes| {
        let run = hub.takes("a", takes).site("a", |site| site.rounds_to = time("5:00")).cgu([]).play();
        run.lines(|what| matches!(what, TraceEvent::Compliance { compliant: true, .. }).then(|| "done".into())).concat()
    };
    for hub in [hub(&["a"], &["p"]), works_hub(&["a"], &["w"])] {
        assert_eq!(
            ["2:00", "7:00", "8:00"].map(|takes| done_at(hub.clone(), takes)),
            ["2:00 done", "5:00 done", "10:00 done"]
        );
    }
}
