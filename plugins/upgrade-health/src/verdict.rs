//! Judges a site by its ClusterVersion and some of its ClusterOperators.
//!
//! ClusterVersion's own `Failing` is never taken as evidence: old releases set it for an operator that is only late.

use crate::{
    health::{Health, Verdict},
    mentions::{self, MACHINE_CONFIG},
    minute::Minute,
    objects::{ClusterVersion, Condition, OperatorStatus, Truth, Update, UpdateState},
    settings::Settings,
    text::{line, some_of, span},
};

/// How many times `slowAfterMinutes` machine-config may take, as in the cluster-version operator, and a whole update.
const MACHINE_CONFIG_FACTOR: u64 = 3;
const UPDATE_FACTOR: u64 = 4;

/// The most that is quoted of a site's own message, in bytes.
const MAX_QUOTE: usize = 140;

/// What is known of a site.
pub struct Sight<'a> {
    pub version: ClusterVersion,
    /// The operators that were read and exist.
    pub operators: Vec<(String, OperatorStatus)>,
    /// The operators whose views show nothing yet.
    pub awaited: Vec<String>,
    pub settings: &'a Settings,
    pub now: Minute,
}

/// A condition that is not as it should be. The gravest is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    is_evidence: bool,
    minutes: u64,
    text: String,
}

impl Sight<'_> {
    /// A site at rest is not started, until it is held [against](Health::against) its target.
    pub fn health(&self) -> Health {
        let Some(update) = self.version.status.history.first() else {
            return Health::unknown("its ClusterVersion has no history");
        };
        let is_updating = update.state == UpdateState::Partial;
        let place = format!("{} {}", if is_updating { "working towards" } else { "at" }, update.version);
        let health = match (self.gravest_fault(update), self.blind_spot(update)) {
            (Some(Fault { is_evidence: true, minutes, text }), _) => {
                Health { minutes, ..Health::new(Verdict::Failing, format!("{place}: {text}")) }
            }
            (_, Some(why)) => Health::unknown(why),
            (fault, None) if is_updating => self.updating(update, &place, fault),
            (fault, None) => self.resting(update, &place, fault),
        };
        let switched_off =
            |(name, status): &(String, OperatorStatus)| Some(format!("{name} ({})", status.switched_off()?));
        let switched_off = self.operators.iter().filter_map(switched_off).collect();
        Health { switched_off, unseen: self.unseen(), ..health }
    }

    fn unseen(&self) -> Option<String> {
        self.awaited.first().map(|name| format!("no view of its ClusterOperator {name} yet"))
    }

    fn own(&self, type_: &str, status: Truth) -> Option<&Condition> {
        self.version.status.conditions.with(type_, status)
    }

    fn refusal(&self) -> Option<&Condition> {
        self.own("ReleaseAccepted", Truth::False)
    }

    fn operator(&self, name: &str) -> Option<&OperatorStatus> {
        self.operators.iter().find(|(read, _)| read == name).map(|(_, status)| status)
    }

    fn gravest_fault(&self, update: &Update) -> Option<Fault> {
        let mut faults =
            Vec::from_iter(self.own("Available", Truth::False).map(|c| self.fault("the cluster", "unavailable", c, 0)));
        for (name, status) in self.operators.iter().filter(|(_, status)| stale_version(status, update).is_none()) {
            let amiss = |type_, truth| status.conditions.with(type_, truth).filter(|c| c.switched_off().is_none());
            let grace = self.settings.degraded_grace_minutes;
            faults.extend(amiss("Available", Truth::False).map(|c| self.fault(name, "unavailable", c, 0)));
            faults.extend(amiss("Degraded", Truth::True).map(|c| self.fault(name, "degraded", c, grace)));
        }
        faults.into_iter().max()
    }

    fn fault(&self, who: &str, what: &str, condition: &Condition, grace: u64) -> Fault {
        let minutes = self.now.since(condition.since);
        let text = format!("{who} has been {what} for {}{}", span(minutes), quote(condition));
        Fault { is_evidence: minutes >= grace, minutes, text }
    }

    /// Why the objects do not bear a verdict out.
    fn blind_spot(&self, update: &Update) -> Option<String> {
        let (status, is_resting) = (&self.version.status, update.state == UpdateState::Completed);
        if status.conditions.get("Failing").is_none() {
            return Some("its ClusterVersion has no Failing condition".into());
        }
        // A smooth update moves on to other operators every few minutes, and is not unknown each time.
        if let Some(why) = self.unseen().filter(|_| is_resting || mentions::is_troubled(&self.version)) {
            return Some(why);
        }
        self.operators.iter().filter(|(_, status)| status.switched_off().is_none()).find_map(|(name, status)| {
            let is_unsaid = |type_: &&str| status.conditions.get(type_).is_none_or(|c| c.status == Truth::Unknown);
            match (["Available", "Degraded"].into_iter().find(is_unsaid), stale_version(status, update)) {
                (Some(type_), _) => Some(format!("{name} does not say whether it is {type_}")),
                (None, Some(version)) => {
                    Some(format!("a view is stale: ClusterVersion is at {}, and {name} at {version}", update.version))
                }
                _ => None,
            }
        })
    }

    /// What ClusterVersion complains of, unless each of its errors blames only operators for which `is_excused` holds.
    fn complaint(&self, is_excused: impl Fn(&OperatorStatus) -> bool) -> Option<Fault> {
        let failing = self.version.status.conditions.get("Failing").filter(|c| c.status != Truth::False)?;
        let is_explained = errors_in(failing)
            .into_iter()
            .map(mentions::names_in)
            .all(|blamed| !blamed.is_empty() && blamed.iter().all(|name| self.operator(name).is_some_and(&is_excused)));
        (!is_explained).then(|| self.fault("ClusterVersion", "reporting a problem", failing, u64::MAX))
    }

    fn updating(&self, update: &Update, place: &str, fault: Option<Fault>) -> Health {
        let (mentioned, limit) = (mentions::mentioned(&self.version), self.settings.slow_after_minutes);
        let waits = mentioned.iter().filter_map(|name| {
            let minutes = self.now.since(self.waited_on_since(name)?.max(update.started_time));
            Some((minutes >= limit * if name == MACHINE_CONFIG { MACHINE_CONFIG_FACTOR } else { 1 }, minutes, name))
        });
        let (is_late, minutes, text) = match waits.max() {
            Some((is_late, minutes, name)) => {
                (is_late, minutes, format!("{place}: waiting on {name} for {}", span(minutes)))
            }
            None => {
                let minutes = self.now.since(update.started_time);
                let names = some_of(&mentioned.iter().map(String::as_str).collect::<Vec<_>>());
                let waiting = if names.is_empty() { names } else { format!(": waiting on {names}") };
                (minutes >= limit * UPDATE_FACTOR, minutes, format!("{place} for {}{waiting}", span(minutes)))
            }
        };
        let is_slow = is_late || self.own("Failing", Truth::Unknown).is_some_and(|c| c.reason == "SlowClusterOperator");
        let verdict = if is_slow { Verdict::Slow } else { Verdict::Progressing };
        // A complaint about an operator that is in good order can only be that it is late.
        let refusal = || self.refusal().map(|c| self.fault("ClusterVersion", "refusing a release", c, u64::MAX));
        match fault.or_else(|| self.complaint(|_| true)).or_else(refusal) {
            Some(fault) => {
                Health { minutes, is_sound: false, ..Health::new(verdict, format!("{text}; {}", fault.text)) }
            }
            None => Health { minutes, ..Health::new(verdict, text) },
        }
    }

    /// Since the operator began its work; if it has not, since ClusterVersion began to complain of it.
    fn waited_on_since(&self, name: &str) -> Option<Minute> {
        let working = self.operator(name).and_then(|status| status.conditions.with("Progressing", Truth::True));
        let complaint = self.version.status.conditions.get("Failing").filter(|c| c.status != Truth::False);
        working.or(complaint).map(|condition| condition.since)
    }

    fn resting(&self, update: &Update, place: &str, fault: Option<Fault>) -> Health {
        let fault = fault.or_else(|| self.complaint(|status| status.switched_off().is_some()));
        let mut is_sound = fault.is_none();
        let (minutes, text) =
            fault.map_or((0, place.into()), |fault| (fault.minutes, format!("{place}: {}", fault.text)));
        let asked =
            self.version.spec.desired_update.as_ref().filter(|asked| !asked.name().is_empty() && !asked.is(update));
        let health = match asked {
            Some(asked) => {
                is_sound &= self.refusal().is_none();
                let refusal = self.refusal().map(quote).unwrap_or_default();
                Health::new(Verdict::NotStarted, format!("{text}; it has not accepted {}{refusal}", asked.name()))
            }
            None if self.version.has_yet_to_see_image(update) => {
                return Health::unknown(format!("{text}; the status of its ClusterVersion is behind the spec"));
            }
            None => Health { rests_at: Some(update.clone()), ..Health::new(Verdict::NotStarted, text) },
        };
        Health { minutes, is_sound, ..health }
    }
}

/// An operator's version, if it contradicts a finished update. One that is switched off may stay behind.
fn stale_version<'a>(status: &'a OperatorStatus, update: &Update) -> Option<&'a str> {
    let must_match = update.state == UpdateState::Completed && status.switched_off().is_none();
    status.version().filter(|version| must_match && *version != update.version)
}

/// The bullets of a message that lists several errors, or else the whole of it.
fn errors_in(failing: &Condition) -> Vec<&str> {
    match failing.message.split_once("* ") {
        Some((_, bullets)) if failing.reason == "MultipleErrors" => bullets.split("* ").collect(),
        _ => vec![&failing.message],
    }
}

/// A condition's own words in brackets, if it has any.
fn quote(condition: &Condition) -> String {
    let words = [&condition.message, &condition.reason].into_iter().find(|words| !words.is_empty());
    words.map(|words| format!(" ({})", line(words, MAX_QUOTE))).unwrap_or_default()
}
