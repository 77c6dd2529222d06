//! The gate hook.

use crate::{
    Point, Result, Subject, Time,
    bindings::{base::tranche::plugin::clusters, gate::exports::tranche::plugin::gate as wit},
    hooks::run,
};

/// Says whether a rollout, a batch or a cluster may go on.
pub trait Gate {
    /// One decision for each subject, in their order. On an error the gate stays shut, and the call is retried.
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>>;
}

/// A gate's answer for one subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// Whether it may pass.
    pub passage: Passage,
    /// What to keep for the next call on this subject; `None` leaves that as it is.
    pub state: Option<String>,
}

/// Whether a subject may pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passage {
    /// It may, once it has a place under each claim.
    Allow(Vec<Claim>),
    /// Not yet, for this reason. The gate is asked again at this time, or when something that it read changes.
    Wait(String, Option<Time>),
    /// Never, for this reason.
    Refuse(String),
}

/// A place that a cluster holds from its start until it has closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// What the places are of. Each Plugin has keys of its own.
    pub key: String,
    /// How many places there are, over all rollouts on the hub.
    pub limit: u32,
    /// The key and value of a label, whose other clusters take places too: see [`Decision::claim_by_label`]. It holds
    /// for all of a call's claims with this key, and to give them two labels fails the call.
    pub neighbours: Option<(String, String)>,
}

impl Decision {
    /// The subject may pass.
    pub fn allow() -> Self {
        Passage::Allow(Vec::new()).into()
    }

    /// The subject waits until something that the gate read changes.
    pub fn wait(waiting_for: impl Into<String>) -> Self {
        Passage::Wait(waiting_for.into(), None).into()
    }

    /// The subject waits until that time, or until something that the gate read changes.
    pub fn wait_until(at: Time, waiting_for: impl Into<String>) -> Self {
        Passage::Wait(waiting_for.into(), Some(at)).into()
    }

    /// The subject may never pass.
    pub fn refuse(reason: impl Into<String>) -> Self {
        Passage::Refuse(reason.into()).into()
    }

    /// Has a cluster that is allowed at [`Point::ClusterGate`] wait for one of `limit` places, and hold it.
    pub fn claim(self, key: impl Into<String>, limit: u32) -> Self {
        self.with_claim(Claim { key: key.into(), limit, neighbours: None })
    }

    /// Claims one of `limit` places among the clusters that have this label and value, under the key `label=value`.
    ///
    /// Beside the claim's holders, each other such cluster takes a place while it is unavailable, is in flight in any
    /// rollout, or may still be upgrading after it was withdrawn.
    pub fn claim_by_label(self, label: &str, value: &str, limit: u32) -> Self {
        self.with_claim(Claim {
            key: format!("{label}={value}"),
            limit,
            neighbours: Some((label.into(), value.into())),
        })
    }

    fn with_claim(mut self, claim: Claim) -> Self {
        if let Passage::Allow(claims) = &mut self.passage {
            claims.push(claim);
        }
        self
    }

    /// Has the host keep `state` for the next call on this subject.
    pub fn keep(self, state: impl Into<String>) -> Self {
        Decision { state: Some(state.into()), ..self }
    }
}

impl From<Passage> for Decision {
    fn from(passage: Passage) -> Self {
        Decision { passage, state: None }
    }
}

impl<T: Gate> wit::Guest for T {
    fn check(point: String, subjects: Vec<wit::Subject>) -> Result<Vec<wit::Reply>, String> {
        let subject = |wit::Subject { cluster, key, state }| Subject { cluster, key, state, outcome: None };
        let subjects: Vec<Subject> = subjects.into_iter().map(subject).collect();
        let decisions = run(|| <T as Gate>::check(point.into(), &subjects))?;
        Ok(decisions.into_iter().map(reply).collect())
    }
}

fn reply(Decision { passage, state }: Decision) -> wit::Reply {
    let verdict = match passage {
        Passage::Allow(claims) => wit::Verdict::Allow(claims.into_iter().map(declare).collect()),
        Passage::Wait(reason, at) => wit::Verdict::Wait(wit::Hold { reason, until: at.map(|at| at.unix_millis) }),
        Passage::Refuse(reason) => wit::Verdict::Refuse(reason),
    };
    wit::Reply { verdict, state }
}

/// The WIT's record has no field for the neighbours, so a host call names them. Making it only now keeps a
/// [`Decision`] plain data, which native tests can build.
fn declare(Claim { key, limit, neighbours }: Claim) -> wit::Claim {
    if let Some((label, value)) = neighbours {
        clusters::count_neighbours(&key, &label, &value);
    }
    wit::Claim { key, limit }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_claim_by_label_has_neighbours() {
        let claims = vec![
            Claim { key: "uplink".into(), limit: 5, neighbours: None },
            Claim { key: "rack=7".into(), limit: 2, neighbours: Some(("rack".into(), "7".into())) },
        ];
        assert_eq!(Decision::allow().claim("uplink", 5).claim_by_label("rack", "7", 2), Passage::Allow(claims).into());
    }

    #[test]
    fn a_claim_does_not_open_a_shut_gate() {
        assert_eq!(Decision::wait("dawn").claim_by_label("rack", "7", 2), Decision::wait("dawn"));
    }
}
