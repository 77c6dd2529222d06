//! Carries out the page's verbs as the commands of those names do.

use itertools::Itertools;
use tranche_ui::{Action, Effect, Order, Steer};

use crate::{
    steer::{self, Options, Outcome},
    target::{Session, Subject},
};

impl Steer for Session {
    fn steer(&self, Order { action, reason, dry_run }: &Order) -> Result<Vec<Effect>, String> {
        let options = Options::new(reason.clone(), *dry_run);
        let outcomes = match action {
            Action::Rollout(key, command) => {
                let session = self.in_namespace(key.namespace.clone());
                steer::give(&session, &Subject::Rollout(key.name.clone()), command, &options)
            }
            Action::Campaign(key, command) => {
                let session = self.in_namespace(key.namespace.clone());
                steer::give(&session, &Subject::Campaign(key.name.clone()), command, &options)
            }
            Action::Hub(command) => steer::freeze::give(self, command, &options).map(|outcome| vec![outcome]),
        };
        let effect = |it: &Outcome| Effect {
            headline: it.headline(*dry_run),
            lists: it.lists().collect(),
            notes: it.notes(*dry_run).chain(it.warnings.clone()).collect(),
        };
        Ok(outcomes.map_err(|error| format!("{error:#}"))?.iter().map(effect).collect_vec())
    }
}
