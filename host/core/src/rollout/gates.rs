//! Asks the gates whether something may start, go on, or count as complete.

use itertools::Itertools;
use tranche_api::Name;

use super::{
    Turn, budget,
    chain::{Callees, MAX_WORDS, note_hold},
    failures::Spent,
    reason::Hold,
    schedule::GONE,
    state::{Ended, Position, Stage},
};
use crate::{
    answers::{Query, Reply},
    hook::{Claim, GateVerdict, Outcome, Point},
    hub::Topic,
    text::{clip, start_stamp},
};

/// How many clusters beyond the free slots of a sliding window have their gates asked.
const LOOK_AHEAD: usize = 16;

/// What the gates at one point say together.
#[derive(Debug, PartialEq)]
pub(super) enum Passage {
    /// Every one allows it, on these claims of these plugins.
    Open(Vec<(Name, Claim)>),
    /// None says no, but one has yet to answer.
    Pending,
    /// One says wait, or cannot answer.
    Shut,
    /// One says never, in these words.
    Refused(String),
}

impl Turn<'_> {
    /// Asks every gate at a point about the rollout, or about one cluster.
    pub(super) fn pass(&mut self, point: Point, subject: &Option<Name>) -> Passage {
        self.pass_these(&self.called_at(point), point, subject)
    }

    fn pass_these(&mut self, gates: &Callees, point: Point, subject: &Option<Name>) -> Passage {
        let is_start = !matches!(point, Point::FlightGate | Point::CompletionGate);
        let (mut claims, mut is_pending, mut is_shut) = (vec![], false, false);
        for (plugin, unavailable) in gates {
            let ask = Query { plugin: plugin.clone(), point, cluster: subject.clone(), outcome: None };
            let hold = match self.consult(ask, unavailable) {
                // Only a fresh answer starts or ends anything. A cluster in flight need not stop for each new one.
                Ok(Some((Reply::Gate(GateVerdict::Allow(own)), fresh))) if fresh || point == Point::FlightGate => {
                    claims.extend(own.iter().map(|claim| (plugin.clone(), claim.clone())));
                    continue;
                }
                Ok(Some((Reply::Gate(GateVerdict::Refuse(words)), true))) => {
                    return Passage::Refused(clip(
                        format!("Plugin {plugin} refused at {}: {words}", point.name()),
                        MAX_WORDS,
                    ));
                }
                Ok(Some((Reply::Gate(GateVerdict::Wait(words, _)), _))) => {
                    (if is_start { Hold::Shut } else { Hold::Busy })(clip(words.clone(), MAX_WORDS))
                }
                Err(hold) => hold,
                Ok(_) => {
                    is_pending = true;
                    continue;
                }
            };
            is_shut = true;
            note_hold(&mut self.waits, plugin, point, hold, subject);
        }
        match (is_shut, is_pending) {
            (true, _) => Passage::Shut,
            (_, true) => Passage::Pending,
            _ => Passage::Open(claims),
        }
    }

    /// Admits the waiting clusters of the batch that their gates let in, in order; in a sliding window, no more than
    /// there are free `slots`. Returns what keeps the others out.
    pub(super) fn admit(&mut self, slots: Option<usize>, spent: &Spent) -> Passage {
        let gates = self.called_at(Point::ClusterGate);
        let releases = self.releases();
        let mut own_places = self.state.claims();
        // Gates judge by the stored state, so a removed cluster keeps its places until that shows it.
        let is_unstored = |name: &Name| self.at.stored.outcome(name).is_none();
        let removed = self.state.open.iter().filter(|(subject, open)| {
            open.stage == Stage::Closing(Outcome::Removed) && subject.as_ref().is_some_and(is_unstored)
        });
        removed.flat_map(|(_, open)| &open.claims).for_each(|key| *own_places.entry(key.clone()).or_default() += 1);
        let mut room = if gates.is_empty() { 0 } else { budget::room(self.at.cgu, self.state) };
        let mut others = Passage::Open(vec![]);
        let mut free = slots.unwrap_or(usize::MAX);
        // Gates are asked ahead of the free slots, and further for each cluster that they hold, so that a long held
        // queue is got past in a few rounds of calls.
        let mut ahead = if gates.is_empty() { 0 } else { LOOK_AHEAD };
        for place in 0..self.state.members().len() {
            let cluster = &self.state.members()[place];
            if free == 0 && ahead == 0 {
                break;
            } else if self.state.outcome(cluster).is_some() || self.state.position(cluster).is_some() {
                continue;
            }
            let (cluster, subject) = (cluster.clone(), Some(cluster.clone()));
            if self.at.hub.fleet.get(&cluster).is_none() {
                self.end(&cluster, Ended::because(Outcome::Removed, GONE.into()));
                continue;
            }
            if let Some(reason) = self.over_budget(spent, &cluster).filter(|_| free > 0) {
                self.state.never_starts(&cluster, &reason);
                self.end(&cluster, Ended::because(Outcome::Refused, "its failure budget was exceeded".into()));
                continue;
            }
            if let Some(downgrade) = releases.downgrade(&cluster, 0).filter(|_| free > 0) {
                self.end(&cluster, Ended::because(Outcome::Refused, downgrade.to_string()));
                continue;
            }
            let passage = match self.pass_these(&gates, Point::ClusterGate, &subject) {
                Passage::Open(claims) => {
                    match self.claim(&claims, &subject, |key| own_places.get(key).copied().unwrap_or(0)) {
                        None => Passage::Shut,
                        Some(_) if free == 0 => Passage::Pending,
                        Some(keys) if budget::claims_weight(&subject, &keys) > room => {
                            let hold =
                                Hold::Shut("the status has no room for more claims until a cluster closes".into());
                            note_hold(&mut self.waits, &claims[0].0, Point::ClusterGate, hold, &subject);
                            Passage::Shut
                        }
                        Some(keys) => {
                            room -= budget::claims_weight(&subject, &keys);
                            keys.iter().for_each(|key| *own_places.entry(key.clone()).or_default() += 1);
                            self.let_in(cluster.clone(), keys);
                            Passage::Open(vec![])
                        }
                    }
                }
                passage => passage,
            };
            match passage {
                Passage::Refused(words) => self.end(&cluster, Ended::because(Outcome::Refused, words)),
                Passage::Shut => (others, ahead) = (Passage::Shut, ahead + 1),
                // A slot is kept for a cluster whose answer is on its way, so that the order holds.
                Passage::Open(_) | Passage::Pending => {
                    *(if free > 0 { &mut free } else { &mut ahead }) -= 1;
                    if passage == Passage::Pending && others != Passage::Shut {
                        others = Passage::Pending;
                    }
                }
            }
        }
        others
    }

    /// The keys of the claims, if each has a place left on the whole hub.
    fn claim(
        &mut self,
        claims: &[(Name, Claim)],
        subject: &Option<Name>,
        own: impl Fn(&Name) -> u32,
    ) -> Option<Vec<Name>> {
        let this = self.at.cgu.metadata.key();
        let mut keys = vec![];
        for (plugin, Claim { key: short, limit }) in claims {
            let key = Name::from(format!("{plugin}/{short}"));
            let holders = self.at.hub.claims.get(&key).into_iter().flatten();
            let taken =
                own(&key) + holders.filter(|(holder, _)| **holder != this).map(|(_, places)| places).sum::<u32>();
            if taken >= *limit {
                self.wants.topics.push(Topic::Claim(key));
                let hold = Hold::Shut(format!("{short} has no place free: its limit is {limit}"));
                note_hold(&mut self.waits, plugin, Point::ClusterGate, hold, subject);
                return None;
            }
            keys.push(key);
        }
        Some(keys.into_iter().unique().collect())
    }

    fn let_in(&mut self, cluster: Name, claims: Vec<Name>) {
        self.state.place(&cluster, Some(Position { since: start_stamp(self.at.now), ..Position::default() }));
        // A stage at which nothing is done would only cost a write to leave.
        let has_actions = self.state.stage(&None) == Stage::Starting || !self.called_at(Point::ClusterStart).is_empty();
        if has_actions && !self.state.is_preparing(&cluster) {
            self.state.enter(Some(cluster.clone()), Stage::Starting);
        }
        if !claims.is_empty() {
            self.state.open.entry(Some(cluster)).or_default().claims = claims;
        }
    }

    /// Whether a cluster in flight may move on to later policies. A refusal fails it.
    pub(super) fn may_go_on(&mut self, cluster: &Name, gates: &Callees) -> bool {
        if gates.is_empty() {
            return true;
        }
        let passage = self.pass_these(gates, Point::FlightGate, &Some(cluster.clone()));
        if let Passage::Refused(words) = &passage {
            self.end(cluster, Ended::because(Outcome::Failed, words.clone()));
        }
        matches!(passage, Passage::Open(_))
    }

    /// Ends a compliant cluster as its completion gates say. Returns whether it has ended.
    pub(super) fn try_to_complete(&mut self, cluster: &Name, gates: &Callees) -> bool {
        let ended = match self.pass_these(gates, Point::CompletionGate, &Some(cluster.clone())) {
            Passage::Open(_) => Ended::new(Outcome::Complete),
            // One that has timed out has closed already, and its deadline stays the cause.
            Passage::Refused(words) if self.state.outcome(cluster).is_some() => {
                self.state.results[cluster].reason = words;
                return true;
            }
            Passage::Refused(words) => Ended::because(Outcome::Failed, words),
            Passage::Pending | Passage::Shut => return false,
        };
        self.end(cluster, ended);
        true
    }
}
