//! What a command comes to: the writes, and their effect.

use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, labels,
    steering::{Request, RequestSpec, Verb},
};

use super::Requester;
use crate::{
    campaign::CampaignHold,
    rollout::{HoldReason, label_value},
};

/// Label: the rollout that a request is about. It only serves to find requests with kubectl.
const ROLLOUT_LABEL: &str = "tranche.dev/rollout";
/// The API server cuts a longer `generateName`, to make room for its suffix.
const MAX_PREFIX: usize = 58;

/// A command that is not refused. With no request, what it asks for has been said already.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// The request to create, after the patch.
    pub request: Option<NewRequest>,
    /// A JSON merge patch of the rollout, for what only its spec or labels can say.
    pub patch: Option<Value>,
    /// The sites that it keeps from starting, withdraws, or lets start.
    pub sites: Vec<Name>,
    /// Those of them that are in flight, and are withdrawn.
    pub withdrawn: Vec<Name>,
    /// The rollouts that may go on because of it.
    pub released: Vec<Key>,
    /// The rollouts that hold because of it, on some of their sites at least.
    pub held: Vec<Key>,
    /// What the operator may not expect.
    pub notes: Vec<Note>,
}

/// Something to know about a command that is carried out.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// It releases the rollout's hold.
    Releases(HoldReason),
    /// The rollout still holds, for a cause that the command does not remove.
    StillHeld(HoldReason),
    /// It releases the campaign's hold.
    ReleasesCampaign(CampaignHold),
    /// The campaign still holds, for a cause that the command does not remove.
    CampaignStillHeld(CampaignHold),
    /// The rollout is paused or disabled, and goes on only once it is resumed.
    StillPaused,
    /// These sites were named, and have ended or are skipped already.
    Untouched(Vec<Name>),
    /// The sites are on other hubs, so their names could not be checked.
    NamesUnchecked,
    /// So many other freezes still apply.
    OtherFreezes(usize),
}

/// A request that the API server has yet to name.
#[derive(Clone, Debug, PartialEq)]
pub struct NewRequest {
    /// Its verb.
    pub verb: Verb,
    /// Its namespace; empty if it is about the hub.
    pub namespace: Name,
    /// What it asks.
    pub spec: RequestSpec,
}

impl NewRequest {
    /// A request about a rollout, or given the empty key about the hub.
    pub(super) fn new(verb: Verb, target: Key, from: &Requester, details: RequestSpec) -> NewRequest {
        let (by, at, reason) = (from.user.clone(), from.now.max(details.at), from.reason.clone());
        let spec = RequestSpec { by, at, reason, rollout: target.name, ..details };
        NewRequest { verb, namespace: target.namespace, spec }
    }

    /// The label that names what it is about, and that name.
    fn target(&self) -> (&'static str, &Name) {
        match self.spec.campaign.is_empty() {
            true => (ROLLOUT_LABEL, &self.spec.rollout),
            false => (labels::CAMPAIGN, &self.spec.campaign),
        }
    }

    /// Its `generateName`. That always holds the verb, since `lifts` names requests without their kinds.
    pub fn prefix(&self) -> String {
        let (rollout, verb) = (self.target().1.as_str(), self.verb.name());
        let rollout = &rollout[..rollout.floor_char_boundary(MAX_PREFIX - verb.len() - 2)];
        format!("{}-{verb}-", rollout.trim_end_matches(['.', '-'])).trim_start_matches('-').into()
    }

    /// The object to create.
    pub fn manifest(&self) -> Value {
        let resource = Kind::Request(self.verb).resource();
        let mut metadata = json!({ "generateName": self.prefix() });
        if resource.namespaced {
            metadata["namespace"] = json!(self.namespace);
            metadata["labels"] = json!({ self.target().0: label_value(self.target().1) });
        }
        json!({ "apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata, "spec": self.spec })
    }

    /// The request as the hub would store it under this name.
    pub fn named(&self, name: impl Into<Name>) -> Request {
        Request::new(self.verb, Key::new(self.namespace.clone(), name), self.spec.clone())
    }
}
