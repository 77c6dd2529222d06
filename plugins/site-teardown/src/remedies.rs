//! The three remedies, in their safe order, for a teardown that is known to have stopped.

use tranche_sdk::Remedy;

use crate::{
    Time,
    host::{CLEANING, CLEANING_OFF, FINALIZERS, Leaving, SECRET_FINALIZER},
    settings::Settings,
    site::{self, Held, LABEL, Namespace, Site},
};

/// Which remedies the Plugin grants.
#[derive(Default, PartialEq)]
pub struct Granted {
    pub free_secret: bool,
    pub stop_cleaning: bool,
    pub host_finalizers: Vec<&'static str>,
}

/// All that a diagnosis rests on beside the hub's objects.
pub struct Terms {
    pub settings: Settings,
    pub granted: Granted,
    pub now: Time,
}

/// What to do about one object.
pub struct Step {
    /// For people, who may do it by hand.
    pub advice: String,
    pub action: Action,
}

/// What the plugin does about it.
pub enum Action {
    /// Nothing: it is no remedy of the plugin's.
    Leave,
    Ungranted,
    /// The remedy is granted, and is not made for this reason.
    Withheld(String),
    Due(Time),
    Make(Remedy),
}

impl Terms {
    /// When a namespace's grace period ends, if it has not.
    pub fn grace_end(&self, namespace: &Namespace) -> Option<Time> {
        let deleted = site::time(&namespace.metadata.deletion_timestamp).ok()??;
        Some(deleted + self.settings.grace()).filter(|end| *end > self.now)
    }

    fn at(&self, due: Time, remedy: Option<Remedy>) -> Action {
        if due > self.now { Action::Due(due) } else { remedy.map_or(Action::Leave, Action::Make) }
    }
}

/// The first remedy, for a Secret that no host on the hub uses.
pub fn for_secret(secret: &Held, terms: &Terms) -> Step {
    let remedy = secret.remove_finalizer(SECRET_FINALIZER, "its site's teardown is stuck, and no host uses it");
    Step {
        advice: format!("remove the finalizer {SECRET_FINALIZER} from Secret {}", secret.metadata.name),
        action: if terms.granted.free_secret { terms.at(terms.now, remedy) } else { Action::Ungranted },
    }
}

/// The second remedy or the third, for a host of a site that counts as stuck from `stuck` on.
pub fn for_host(host: &Leaving, site: &Site, stuck: Time, terms: &Terms) -> Step {
    let Granted { stop_cleaning, host_finalizers, .. } = &terms.granted;
    let is_passed_over = !stop_cleaning && !host_finalizers.is_empty();
    if host.cleans && !is_passed_over { stop(host, stuck, terms) } else { force(host, site, stuck, terms) }
}

fn stop(host: &Leaving, stuck: Time, terms: &Terms) -> Step {
    let advice = format!(
        "if its disks may stay unwiped, set spec.automatedCleaningMode of host {} to {CLEANING_OFF}, and wait",
        host.name()
    );
    let remedy = host.object.set(CLEANING, CLEANING_OFF, "its site's teardown is stuck, and cleaning may be why");
    // An edit may be somebody's own cure, or the undoing of this one.
    let due = host.edited.map_or(stuck, |edited| stuck.max(edited + terms.settings.step()));
    Step { advice, action: if terms.granted.stop_cleaning { terms.at(due, Some(remedy)) } else { Action::Ungranted } }
}

fn force(host: &Leaving, site: &Site, stuck: Time, terms: &Terms) -> Step {
    let (name, finalizers) = (host.name(), &host.object.metadata.finalizers);
    if let Some(foreign) = finalizers.iter().find(|finalizer| !FINALIZERS.contains(&finalizer.as_str())) {
        let advice = format!("find out why the owner of the finalizer {foreign} keeps host {name}");
        return Step { advice, action: Action::Leave };
    }
    let risk = match host.status.provisioning.id.as_str() {
        "" => String::new(),
        node => {
            format!(". That leaves its node {node} in Ironic, which can keep the machine from being enrolled again")
        }
    };
    let advice = format!("as a last resort, remove the finalizers of host {name}, and only then its Secret's{risk}");
    // To remove only some would cost the host its clean-up, and free nothing.
    let is_granted = finalizers.iter().all(|finalizer| terms.granted.host_finalizers.contains(&finalizer.as_str()));
    let action = match host.edited {
        _ if !is_granted => Action::Ungranted,
        _ if !site.is_labelled() && !site.host_secrets().all(site::is_hosts_own) => {
            Action::Withheld(format!("without its host this would be no site: give the namespace the label {LABEL}"))
        }
        None => Action::Withheld("the host has no managedFields to say when it was last changed".into()),
        Some(edited) => {
            let why = "its site's teardown is stuck, and nothing gentler has freed it";
            let remedy = FINALIZERS.into_iter().find_map(|finalizer| host.object.remove_finalizer(finalizer, why));
            terms.at(edited.max(stuck) + terms.settings.step(), remedy)
        }
    };
    Step { advice, action }
}
