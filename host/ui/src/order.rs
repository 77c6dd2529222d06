//! A verb as the page sends it, and what it is told in return.

use serde::{Deserialize, Serialize};
use tranche_api::{Key, Name, Time, labels, steering::Verb};
use tranche_core::operator::{Command, HubCommand, SiteSelector};

/// Carries out verbs. It may block.
pub trait Steer: Send + Sync {
    /// Gives the effect on each subject, or else why nothing was done.
    fn steer(&self, order: &Order) -> Result<Vec<Effect>, String>;
}

/// A verb that has been checked for its form.
pub struct Order {
    /// What to do, and to what.
    pub action: Action,
    /// Why.
    pub reason: String,
    /// Whether only to tell the effect.
    pub dry_run: bool,
}

/// A command and its subject.
#[allow(missing_docs, reason = "each is named for its subject")]
pub enum Action {
    Rollout(Key, Command),
    Campaign(Key, Command),
    Hub(HubCommand),
}

/// What a verb did to one subject, or would do.
#[derive(Serialize)]
pub struct Effect {
    /// In one line.
    pub headline: String,
    /// The sites and rollouts that it touches, each list with its heading.
    pub lists: Vec<(String, Vec<String>)>,
    /// What the operator may not expect.
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Form {
    verb: Verb,
    subject: Option<Subject>,
    reason: String,
    dry_run: bool,
    stage: Option<Name>,
    #[serde(default)]
    sites: Vec<Name>,
    selector: Option<String>,
    until: Option<Time>,
    #[serde(default)]
    relapsed: bool,
}

/// A rollout or a campaign.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Subject {
    pub kind: SubjectKind,
    pub namespace: Name,
    pub name: Name,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SubjectKind {
    Rollout,
    Campaign,
}

impl Subject {
    pub fn new(kind: SubjectKind, Key { namespace, name }: Key) -> Subject {
        Subject { kind, namespace, name }
    }
}

impl Order {
    pub(crate) fn parse(json: &[u8]) -> Result<Order, String> {
        let Form { verb, subject, reason, dry_run, stage, sites, selector, until, relapsed } =
            serde_json::from_slice(json).map_err(|error| format!("the request cannot be read: {error}"))?;
        if !dry_run && reason.trim().is_empty() {
            return Err("give a reason".into());
        }
        let selector = selector.filter(|text| !text.trim().is_empty()).map(|text| text.parse::<SiteSelector>());
        let selector = selector.transpose().map_err(|error| format!("the selector cannot be read: {error}"))?;
        let action = match verb {
            Verb::Freeze => Action::Hub(HubCommand::Freeze { selector, until }),
            Verb::Unfreeze => Action::Hub(HubCommand::Unfreeze { selector }),
            Verb::Skip if sites.is_empty() && selector.is_none() => {
                return Err("name the sites, or give a selector".into());
            }
            Verb::Skip => about(subject, Command::Skip { sites, selector })?,
            Verb::Pause => about(subject, Command::Pause)?,
            Verb::Resume => about(subject, Command::Resume)?,
            Verb::Cancel => about(subject, Command::Cancel)?,
            Verb::Retry => about(subject, Command::Retry { relapsed })?,
            Verb::Approve => about(subject, Command::Approve { stage })?,
        };
        Ok(Order { action, reason, dry_run })
    }
}

fn about(subject: Option<Subject>, command: Command) -> Result<Action, String> {
    // Both go into the path of a request to the hub.
    let legal = subject.filter(|it| labels::is_subdomain(&it.namespace) && labels::is_subdomain(&it.name));
    let Subject { kind, namespace, name } = legal.ok_or("name a rollout or a campaign, and its namespace")?;
    Ok(match kind {
        SubjectKind::Rollout => Action::Rollout(Key { namespace, name }, command),
        SubjectKind::Campaign => Action::Campaign(Key { namespace, name }, command),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(field: &str, value: Value) -> Option<String> {
        let subject = json!({ "kind": "rollout", "namespace": "fleet", "name": "up" });
        let mut form = json!({ "verb": "pause", "subject": subject, "reason": "storm", "dryRun": false });
        form[field] = value;
        Order::parse(form.to_string().as_bytes()).err()
    }

    #[test]
    fn an_order_needs_a_reason_a_legal_subject_and_for_a_skip_its_sites() {
        assert_eq!(refusal("verb", json!("cancel")), None);
        assert_eq!(refusal("reason", json!(" ")).unwrap(), "give a reason");
        assert_eq!(refusal("verb", json!("skip")).unwrap(), "name the sites, or give a selector");
        let climbing = json!({ "kind": "rollout", "namespace": "..", "name": "up" });
        assert!(refusal("subject", climbing).unwrap().starts_with("name a rollout"));
        assert!(refusal("dryRun", Value::Null).unwrap().starts_with("the request cannot be read"));
    }
}
