//! Every kind of passing error at once.

use std::{collections::BTreeMap, env};

use chrono::TimeDelta;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use serde_json::json;

use super::{fleet, spec, start_behind, until_whole};
use crate::harness::{
    Hub,
    proxy::{
        Exchange,
        Fault::{self, Break, Lag, LostReply, Status},
        Proxy, RETRY_AFTER, Traffic,
    },
    unique,
};

/// For each kind of traffic, the length of a round, and the faults that each come once in it. A start alone makes more
/// than a round of reads and of watches, so no fault is missed by chance.
const MIX: [(Traffic, usize, &[Fault]); 4] = [
    (Traffic::Write, 20, &[Status(409), Status(429), Status(500), Status(502), Status(503), LostReply]),
    (Traffic::Read, 10, &[Status(429), Status(500), LostReply]),
    (Traffic::Watch, 12, &[Status(410), Status(429), Status(503), LostReply]),
    (Traffic::Event, 24, &[Status(410), Break, Lag]),
];
/// After so many rounds, nothing more goes wrong.
const ROUNDS: usize = 25;

/// Which exchange meets which fault also depends on the order in which they come, so a seed is no exact replay.
fn mix(seed: u64) -> impl FnMut(&Exchange) -> Option<Fault> {
    let mut dice = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut decks = BTreeMap::from(MIX.map(|(traffic, length, faults)| {
        let mut deck = (0..length).map(|place| faults.get(place).copied()).collect::<Vec<_>>().repeat(ROUNDS);
        deck.chunks_mut(length).for_each(|round| round.shuffle(&mut dice));
        (traffic, deck)
    }));
    move |exchange| decks.get_mut(&exchange.traffic)?.pop()?
}

#[test]
fn rollouts_come_through_a_mix_of_passing_errors() {
    let seed = env::var("TRANCHE_FAULT_SEED").map_or(1, |seed| seed.parse().expect("TRANCHE_FAULT_SEED is a number"));
    println!("TRANCHE_FAULT_SEED={seed}");
    let hub = Hub::spare();
    let proxy = Proxy::start(&hub);
    let (batches, window) = (fleet(&hub, unique!("batches"), 4), fleet(&hub, unique!("window"), 4));
    let rollouts = [
        (&batches, batches.roll_out("batches", spec(json!({ "maxConcurrency": 2, "canaries": ["batches-4"] })))),
        (
            &window,
            window.roll_out("window", spec(json!({ "maxConcurrency": 2, "mode": "Sliding", "clusterTimeout": 60 }))),
        ),
    ];
    proxy.follow(mix(seed));
    let _controller = start_behind(&proxy);
    for (fleet, rollout) in &rollouts {
        until_whole(fleet, rollout);
    }
    batches.audit();
    window.audit();

    let exchanges = proxy.exchanges(|_| true);
    for (traffic, _, faults) in MIX {
        for fault in faults {
            let count = exchanges.iter().filter(|it| (it.traffic, it.fault) == (traffic, Some(*fault))).count();
            println!("{traffic:?} met {fault:?} {count} times");
            assert!(count > 0, "{traffic:?} never met {fault:?}");
        }
    }
    assert_retry_after_is_honoured(&exchanges);
}

/// After a 429, no request is made about the same object or collection until the time that it named. Events, Leases and
/// the watches of CRDs make no such promise.
fn assert_retry_after_is_honoured(exchanges: &[Exchange]) {
    let is_bound = |it: &&Exchange| {
        it.traffic != Traffic::Event && !["events", "leases", "customresourcedefinitions"].contains(&it.plural.as_str())
    };
    let requests: Vec<_> = exchanges.iter().filter(is_bound).collect();
    let mut retries = 0;
    for (index, refused) in requests.iter().enumerate().filter(|(_, it)| it.fault == Some(Status(429))) {
        if let Some(next) = requests[index + 1..].iter().find(|it| it.subject == refused.subject) {
            assert!(next.at - refused.at >= TimeDelta::seconds(RETRY_AFTER), "{next:?} follows {refused:?}");
            retries += 1;
        }
    }
    assert!(retries > 0);
}
