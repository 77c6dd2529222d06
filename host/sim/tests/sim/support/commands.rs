//! What an operator says. A command that names no rollout is about `up`.

pub use tranche_core::operator::Command as Say;
use tranche_core::operator::HubCommand;
use tranche_sim::world::{Action, Command, Edit};

use super::{UP, cgu_key, moment};

/// The reason of every command.
pub const REASON: &str = "fibre cut";

fn said(action: Action) -> Edit {
    Edit::Steer(Command { action, reason: REASON.into() })
}

pub fn steer(cgu: &str, command: Say) -> Edit {
    said(Action::Rollout(cgu_key(cgu), command))
}

pub fn resume() -> Edit {
    steer(UP, Say::Resume)
}

pub fn skip(sites: &[&str]) -> Edit {
    steer(UP, Say::Skip { sites: sites.iter().map(|site| (*site).into()).collect(), selector: None })
}

pub fn freeze(selector: Option<&str>, until: Option<&str>) -> Edit {
    let selector = selector.map(|text| text.parse().unwrap());
    said(Action::Hub(HubCommand::Freeze { selector, until: until.map(moment) }))
}

pub fn unfreeze() -> Edit {
    said(Action::Hub(HubCommand::Unfreeze { selector: None }))
}
