//! What a plugin can reach during one call: the imports of the WIT, and an empty WASI.

pub mod fleet;
mod objects;
mod reach;
mod results;
mod sites;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tranche_api::{Name, Time, cgu::ClusterGroupUpgradeStatus};
use tranche_core::{
    grants::{self, Act},
    hook::{Answer, Call, Change, Failure, Field, Notice, Question, Read, Returned, WantedObject},
    outside::Outside,
    rollout::Site,
};
use wasmtime::Result;
use wasmtime_wasi::{WasiCtxView, WasiView};

pub use self::sites::LastSites;
use crate::{
    answer::{self, printable},
    bindings::{context, effects, events, holds, log, state},
    budget::Budget,
    cgu, component,
    log::Log,
    wasi::Wasi,
};

/// The reads that a call may leave with the engine, beside those of its own clusters.
const SPARE_READS: usize = 256;

/// How many clusters a call is about; `None` if it is about the rollout, which has only one such call at a point.
fn subjects(call: &Call) -> Option<usize> {
    let (Question::Action(_, subjects) | Question::Gate(_, subjects)) = &call.question else { return None };
    subjects.iter().any(|subject| subject.cluster.is_some()).then_some(subjects.len())
}

/// The state of one call.
pub struct Host {
    pub call: Call,
    pub budget: Budget,
    /// What the guest said of its panic.
    pub panic: Option<String>,
    /// The key and value of the label that a claim stands for, by the claim's key as the guest wrote it.
    pub neighbours: HashMap<String, (Name, Name)>,
    /// `None` while the component describes itself.
    outside: Option<Arc<dyn Outside>>,
    effects: Vec<(Name, Change)>,
    objects: Vec<WantedObject>,
    hold: Option<String>,
    record_labels: Option<Vec<Name>>,
    notices: Vec<Notice>,
    withheld: Vec<String>,
    reads: BTreeSet<Read>,
    spoke_reads: usize,
    ask_again: Option<Time>,
    cgu: cgu::CguFields,
    /// The clusters that the call is about, and all those of its rollout. Each is worked out on first use.
    asked_about: Option<HashSet<Name>>,
    own_clusters: Option<BTreeSet<Name>>,
    /// The selected clusters, likewise.
    sites: Option<Arc<[Site]>>,
    last_sites: Arc<LastSites>,
    log: Arc<Log>,
    /// Built on first use, since a plugin in Rust has none.
    wasi: Option<Box<Wasi>>,
}

impl Host {
    pub fn new(call: Call, outside: Option<Arc<dyn Outside>>, log: Arc<Log>, last_sites: Arc<LastSites>) -> Host {
        Host {
            budget: Budget::new(&call.limits),
            call,
            panic: None,
            neighbours: HashMap::new(),
            outside,
            effects: Vec::new(),
            objects: Vec::new(),
            hold: None,
            record_labels: None,
            notices: Vec::new(),
            withheld: Vec::new(),
            reads: BTreeSet::new(),
            spoke_reads: 0,
            ask_again: None,
            cgu: cgu::CguFields::new(),
            asked_about: None,
            own_clusters: None,
            sites: None,
            last_sites,
            log,
            wasi: None,
        }
    }

    /// Ends the call. A failed one proposes nothing, but keeps its reads, since a change in those may mend it.
    pub fn finish(self, answer: Result<Answer, Failure>) -> Returned {
        let Host { effects, objects, hold, record_labels, notices, withheld, mut reads, ask_again, call, .. } = self;
        // The engine keeps every call's reads, and many narrow ones cost it more than being asked again too often.
        let is_lookup = |read: &Read| matches!(read, Read::Cluster(_) | Read::Labelled(..));
        if reads.iter().filter(|read| is_lookup(read)).count()
            > SPARE_READS + subjects(&call).unwrap_or(SPARE_READS * 16)
        {
            reads.retain(|read| !is_lookup(read));
            reads.insert(Read::Fleet);
        }
        let bare = Returned { withheld, reads: reads.into_iter().collect(), ..answer.into() };
        if bare.answer.is_ok() {
            Returned { effects, objects, hold, record_labels, notices, ask_again, ..bare }
        } else {
            bare
        }
    }

    /// Notes a read. The engine keeps these, so each new one counts as output.
    fn read(&mut self, read: Read, text: &str) -> Result<(), Failure> {
        if !self.reads.contains(&read) {
            self.budget.spend_output(text)?;
            self.spoke_reads += usize::from(matches!(read, Read::Spoke(..)));
            if let Some(most) =
                subjects(&self.call).map(|count| SPARE_READS + 8 * count).filter(|most| self.spoke_reads > *most)
            {
                return Err(Failure::Invalid(format!("it read more than {most} spoke objects in one call")));
            }
            self.reads.insert(read);
        }
        Ok(())
    }

    /// The stored status, for a host call whose answer follows the rollout's progress.
    fn status(&mut self) -> Result<Option<&ClusterGroupUpgradeStatus>> {
        self.budget.spend_call()?;
        self.reads.insert(Read::Progress);
        Ok(self.call.cgu.as_ref().map(|cgu| &*cgu.status))
    }

    fn propose(&mut self, clusters: Vec<String>, change: Change) -> Result<()> {
        self.budget.spend_call()?;
        // The clusters share one copy of the key and the value.
        self.budget.spend_output(&change.key)?;
        self.budget.spend_output(change.value.as_deref().unwrap_or_default())?;
        for cluster in clusters {
            self.budget.spend_output(&cluster)?;
            self.effects.push((printable(&cluster).into(), change.clone()));
        }
        Ok(())
    }

    fn check(&mut self, change: &Change) -> Result<Result<(), String>> {
        self.budget.spend_call()?;
        Ok(grants::check(&self.call.grants, Act::Change(change)).map_err(|denial| denial.to_string()))
    }
}

impl context::Host for Host {
    fn now(&mut self) -> Result<u64> {
        self.budget.spend_call()?;
        Ok(millis(self.call.now))
    }

    fn settings(&mut self) -> Result<String> {
        self.budget.spend_call()?;
        Ok(serde_json::to_string(&self.call.settings)?)
    }

    fn cgu(&mut self, pointer: String) -> Result<Option<String>> {
        self.budget.spend_call()?;
        if cgu::covers(&pointer, "status") {
            self.reads.insert(Read::Progress);
        }
        Ok(self.call.cgu.as_ref().map(|cgu| self.cgu.json(cgu, &pointer)).transpose()?.flatten())
    }

    fn progress(&mut self) -> Result<context::RolloutProgress> {
        self.budget.spend_call()?;
        self.reads.insert(Read::Progress);
        let progress = &self.call.progress;
        Ok(context::RolloutProgress {
            started: progress.started,
            paused: progress.paused,
            outcome: progress.outcome.map(|outcome| outcome.name().into()),
            planned: progress.planned,
            in_flight: progress.in_flight,
            complete: progress.complete,
            timed_out: progress.timed_out,
            failed: progress.failed,
            batch: progress.batch,
            batches: progress.batches,
            batch_deadline: progress.batch_deadline.map(millis),
            deadline: progress.deadline.map(millis),
        })
    }

    fn batch_sizes(&mut self) -> Result<Vec<u32>> {
        let plan = self.status()?.map_or(&[][..], |status| &status.remediation_plan);
        Ok(plan.iter().map(|batch| batch.len() as u32).collect())
    }

    fn canary_batches(&mut self) -> Result<u32> {
        Ok(self.status()?.and_then(|status| status.tranche.start.as_ref()).map_or(0, |start| start.canaries))
    }

    fn retries(&mut self) -> Result<u32> {
        Ok(self.status()?.and_then(|status| status.tranche.attempts.last()).map_or(0, |attempt| attempt.number))
    }

    fn batch_millis_left(&mut self) -> Result<Option<u64>> {
        self.status()?;
        Ok(self.call.timers.batch_left.map(|left| left.num_milliseconds().try_into().unwrap_or(0)))
    }

    fn dry_run(&mut self) -> Result<bool> {
        self.budget.spend_call()?;
        Ok(self.call.dry_run)
    }

    fn check_grants(&mut self, json: String) -> Result<Result<(), String>> {
        self.budget.spend_call()?;
        let wanted = component::grants(&json).map_err(|error| error.to_string());
        Ok(wanted.and_then(|wanted| grants::first_missing(&self.call.grants, &wanted).map_err(|no| no.to_string())))
    }

    fn ask_again(&mut self, at: u64) -> Result<()> {
        self.budget.spend_call()?;
        let at = answer::time(at)?;
        self.ask_again = Some(self.ask_again.map_or(at, |earlier| earlier.min(at)));
        Ok(())
    }

    fn millis_left(&mut self) -> Result<u32> {
        self.budget.spend_call()?;
        let real = self.budget.millis_left();
        Ok(self.outside.as_ref().map_or(real, |outside| outside.millis_left(real)))
    }

    fn requests_left(&mut self) -> Result<u32> {
        self.budget.spend_call()?;
        Ok(self.budget.requests_left())
    }
}

impl state::Host for Host {
    fn rollout(&mut self) -> Result<Option<String>> {
        self.budget.spend_call()?;
        self.reads.insert(Read::RolloutState);
        Ok(self.call.kept.rollout.clone())
    }

    fn is_inherited(&mut self, cluster: Option<String>) -> Result<bool> {
        self.budget.spend_call()?;
        Ok(self.call.kept.inherited.contains(&cluster.map(Name::from)))
    }

    fn bytes_left(&mut self) -> Result<u32> {
        self.budget.spend_call()?;
        Ok(self.call.kept.bytes_left.try_into().unwrap_or(u32::MAX))
    }
}

impl holds::Host for Host {
    fn hold(&mut self, reason: String) -> Result<()> {
        self.budget.spend_call()?;
        self.hold = Some(answer::text(reason, self)?);
        Ok(())
    }

    fn released_at(&mut self) -> Result<Option<u64>> {
        self.status()?;
        Ok(self.call.kept.released_at.map(millis))
    }
}

impl effects::Host for Host {
    fn change_label(&mut self, clusters: Vec<String>, key: String, value: Option<String>) -> Result<()> {
        self.propose(clusters, change(Field::Label, key, value))
    }

    fn change_annotation(&mut self, clusters: Vec<String>, key: String, value: Option<String>) -> Result<()> {
        self.propose(clusters, change(Field::Annotation, key, value))
    }

    fn check_label(&mut self, key: String, value: Option<String>) -> Result<Result<(), String>> {
        self.check(&change(Field::Label, key, value))
    }

    fn check_annotation(&mut self, key: String, value: Option<String>) -> Result<Result<(), String>> {
        self.check(&change(Field::Annotation, key, value))
    }
}

impl events::Host for Host {
    fn emit(&mut self, events::Event { warning, reason, note, cluster }: events::Event) -> Result<()> {
        self.budget.spend_call()?;
        let (reason, note) = (answer::text(reason, self)?.into(), answer::text(note, self)?);
        let cluster = cluster.map(|name| answer::text(name, self)).transpose()?.map(Into::into);
        self.notices.push(Notice { warning, reason, note, cluster });
        Ok(())
    }
}

impl log::Host for Host {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        self.budget.spend_call()?;
        self.log.write(&self.call, level, &message);
        Ok(())
    }

    fn panicked(&mut self, message: String) -> Result<()> {
        self.budget.spend_call()?;
        self.panic = Some(printable(&message));
        Ok(())
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let seed = || self.outside.as_ref()?.random_seed();
        self.wasi.get_or_insert_with(|| Wasi::new(Duration::from_millis(millis(self.call.now)), seed()).into()).view()
    }
}

fn millis(time: Time) -> u64 {
    time.timestamp_millis().try_into().unwrap_or(0)
}

fn change(field: Field, key: String, value: Option<String>) -> Change {
    Change { field, key: key.into(), value: value.map(Into::into) }
}
