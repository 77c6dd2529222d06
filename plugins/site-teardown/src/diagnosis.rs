//! From what is left of a site to its finding and its remedies.

use tranche_sdk::{Finding, Remedy};

use crate::{
    Time,
    cause::{self, Reason, quote},
    host::Leaving,
    remedies::{self, Action, Granted, Step, Terms},
    site::{ALWAYS_READ, Held, KINDS, Site, Users, last_write, time},
    survey::TURN,
};

/// How many holders a finding names before it only counts them.
const LISTED: usize = 10;

pub struct Diagnosis {
    pub reason: Reason,
    cause: String,
    next: String,
    pub remedies: Vec<Remedy>,
    /// When it may change with no change on the hub.
    pub again: Option<Time>,
}

/// A message holds no time that is counted from now, so that it changes only when the site does.
pub fn diagnose(site: &Site, users: &Users, terms: &Terms) -> Diagnosis {
    if let Some(end) = terms.grace_end(&site.namespace).filter(|_| site.unread.is_none()) {
        return in_progress("it is within its grace period", end);
    }
    if let Some(failure) = site.failure() {
        let cause = format!("the namespace controller cannot use an API ({})", quote(failure));
        let next = "mend or delete that API, which `kubectl get apiservices` may show, and remove no finalizer";
        return Diagnosis::new(Reason::BrokenApi, cause, next);
    }
    let (hosts, stuck) = match understand(site, terms) {
        Ok(understood) => understood,
        Err(doubt) => return unknown(doubt, terms),
    };
    if stuck > terms.now {
        return in_progress("it is still making progress", stuck);
    }
    if let Some((host, (key, effect))) = hosts.iter().find_map(|host| Some((host.name(), host.hold()?))) {
        let cause = format!("host {host} has the annotation {key}, which {effect}");
        return Diagnosis::new(Reason::HostHeld, cause, "remove that annotation, once whoever set it agrees");
    }

    // What has gone leaves no time of its own, but the namespace controller then rewrites its counts.
    let hosts_stuck = match last_write(&site.namespace.metadata, "status") {
        Ok(counted) => counted.map_or(stuck, |counted| stuck.max(counted + terms.settings.grace())),
        Err(doubt) => return unknown(format!("Namespace {} {doubt}", site.name()), terms),
    };
    let unused: Vec<_> = site.spare_secrets().filter(|secret| matches!(user(secret, users), Ok(None))).collect();
    let secret_steps = unused.iter().map(|secret| remedies::for_secret(secret, terms)).collect();
    let mut causes: Vec<_> = hosts.iter().map(|host| (cause::of_host(host, site), host)).collect();
    causes.sort_by_key(|((reason, _), _)| *reason);
    let host_steps = causes.iter().map(|(_, host)| remedies::for_host(host, site, hosts_stuck, terms)).collect();
    let (reason, cause) = match (causes.into_iter().next(), unused.first()) {
        (Some((cause, _)), _) => cause,
        (None, Some(secret)) => {
            (Reason::UnusedSecret, format!("Secret {} is held for a host, and none uses it", secret.metadata.name))
        }
        (None, None) => return beyond_remedy(site, users, terms),
    };
    Diagnosis::new(reason, cause, "").taking([secret_steps, host_steps], terms)
}

/// The site's hosts and when it counts as stuck, or what is in doubt.
fn understand<'a>(site: &'a Site, terms: &Terms) -> Result<(Vec<Leaving<'a>>, Time), String> {
    site.unread.clone().map_or(Ok(()), Err)?;
    let hosts =
        site.hosts.iter().map(|it| Leaving::new(it).map_err(|doubt| format!("host {} {doubt}", it.metadata.name)));
    let hosts = hosts.collect::<Result<Vec<_>, _>>()?;
    let mut moved = hosts.iter().map(|host| host.moved).max().unwrap_or(Time::MIN_UTC);
    let holders = site.objects().filter(|(_, object)| !object.finalizers.is_empty());
    for (kind, object) in holders.chain([("Namespace", &site.namespace.metadata)]) {
        let deleted = time(&object.deletion_timestamp).and_then(|at| at.ok_or("is not being deleted yet".into()));
        moved = moved.max(deleted.map_err(|doubt| format!("{} {} {doubt}", short(kind), object.name))?);
    }
    let stuck = hosts.iter().filter_map(|host| host.retry).fold(moved + terms.settings.grace(), Time::max);
    Ok((hosts, stuck))
}

/// A host anywhere on the hub that uses a Secret.
fn user<'a>(secret: &Held, users: &'a Users) -> Result<Option<&'a String>, &'a String> {
    Ok(users.as_ref()?.get(&(secret.metadata.namespace.clone(), secret.metadata.name.clone())))
}

/// A site with no host, and no Secret that is known to be unused.
fn beyond_remedy(site: &Site, users: &Users, terms: &Terms) -> Diagnosis {
    match site.spare_secrets().next().map(|secret| (&secret.metadata.name, user(secret, users))) {
        Some((name, Ok(Some(host)))) => Diagnosis::new(
            Reason::SharedSecret,
            format!("Secret {name} is also used by host {host}"),
            "give that host a Secret of its own, and leave this one's finalizer until then",
        ),
        Some((name, Err(error))) => {
            unknown(format!("Secret {name} may be shared, since not every host could be read: {error}"), terms)
        }
        _ if holders(site).is_empty() => Diagnosis::new(
            Reason::NothingLeft,
            "nothing is seen to hold it, and the namespace controller has yet to let it go",
            "if it stays, see that the namespace controller runs, and look at the namespace's spec.finalizers",
        ),
        _ => Diagnosis::new(
            Reason::OtherFinalizers,
            "no host is left, and what remains waits for its own controllers",
            "read those controllers' logs, and remove a finalizer by hand only if what it guards is gone",
        ),
    }
}

fn in_progress(why: &str, stuck: Time) -> Diagnosis {
    let next = format!("wait; it counts as stuck if nothing changes by {stuck:?}");
    Diagnosis { again: Some(stuck), ..Diagnosis::new(Reason::InProgress, format!("none yet, since {why}"), next) }
}

/// A read that failed may work next time, with nothing changed that would wake the plugin.
fn unknown(doubt: String, terms: &Terms) -> Diagnosis {
    let diagnosis =
        Diagnosis::new(Reason::Unknown, format!("unknown, since {doubt}"), "change nothing until that is settled");
    Diagnosis { again: Some(terms.now + TURN), ..diagnosis }
}

impl Diagnosis {
    fn new(reason: Reason, cause: impl Into<String>, next: impl Into<String>) -> Diagnosis {
        Diagnosis { reason, cause: cause.into(), next: next.into(), remedies: vec![], again: None }
    }

    /// Makes the remedies of the first stage that has any to make. The next pass sees what those did.
    fn taking(mut self, stages: [Vec<Step>; 2], terms: &Terms) -> Diagnosis {
        let is_made = |step: &Step| matches!(step.action, Action::Make(_));
        let steps = || stages.iter().flatten();
        self.again = steps().filter_map(|step| if let Action::Due(at) = step.action { Some(at) } else { None }).min();
        if let Some(Step { advice, action }) = steps().find(|step| is_made(step)).or(steps().next()) {
            self.next = match action {
                Action::Leave => advice.clone(),
                Action::Ungranted if terms.granted == Granted::default() => advice.clone(),
                Action::Ungranted => format!("{advice}. That remedy is not granted"),
                Action::Withheld(why) => format!("{advice}. That remedy is withheld, since {why}"),
                Action::Due(at) => format!("{advice}. That remedy is due at {at:?}"),
                Action::Make(_) => format!("{advice}. That remedy is due now"),
            };
        }
        let due = stages.into_iter().find(|stage| stage.iter().any(is_made)).unwrap_or_default();
        let made = |step: Step| if let Action::Make(remedy) = step.action { Some(remedy) } else { None };
        Diagnosis { remedies: due.into_iter().filter_map(made).collect(), ..self }
    }

    /// The holders come last, where an Event cuts a long message.
    pub fn finding(&self, site: &Site) -> Finding {
        let (name, Diagnosis { cause, next, .. }) = (site.name(), self);
        let since = site.namespace.metadata.deletion_timestamp.as_deref().unwrap_or_default();
        let mut message =
            format!("{name} has been Terminating since {since}. Likely cause: {cause}. Next step: {next}.");
        let mut holders = holders(site);
        if holders.len() > LISTED {
            let more = holders.drain(LISTED..).count();
            holders.push(format!("{more} more"));
        }
        if !holders.is_empty() {
            message += &format!(" Held by: {}.", holders.join("; "));
        }
        site.namespace.finding(&format!("{:?}", self.reason), message)
    }
}

/// Each object that was read and has finalizers, then what only the namespace's conditions tell of.
fn holders(site: &Site) -> Vec<String> {
    let own = [("Namespace", &site.namespace.metadata)];
    let held = site.objects().chain(own).filter(|(_, object)| !object.finalizers.is_empty());
    let mut holders: Vec<_> =
        held.map(|(kind, it)| format!("{} {} ({})", short(kind), it.name, it.finalizers.join(", "))).collect();

    let unnamed: Vec<_> = site.remaining().filter(|(resource, _)| !was_read(site, resource)).collect();
    if !unnamed.is_empty() {
        let is_named =
            |finalizer: &&str| site.objects().any(|(_, it)| it.finalizers.iter().any(|own| own == finalizer));
        let counts: Vec<_> = unnamed.iter().map(|(resource, count)| format!("{count} of {resource}")).collect();
        let finalizers: Vec<_> = site.finalizers().filter(|finalizer| !is_named(finalizer)).collect();
        let by = if finalizers.is_empty() { String::new() } else { format!(" ({})", finalizers.join(", ")) };
        holders.push(counts.join(", ") + &by);
    }
    holders
}

/// Hosts and Secrets are always read, so conditions that still count some that are gone are only late.
fn was_read(site: &Site, resource: &str) -> bool {
    KINDS.iter().filter(|(known, _)| *known == resource).any(|(_, kind)| {
        (ALWAYS_READ.contains(kind) && site.unread.is_none()) || site.objects().any(|(read, _)| read == *kind)
    })
}

fn short(kind: &str) -> &str {
    kind.split_once('.').map_or(kind, |(kind, _)| kind)
}
