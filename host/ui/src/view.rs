//! Answers the page's question for one view. `page/types.d.ts` has the shape of each answer.

mod attention;
mod campaign;
mod cells;
mod context;
mod offers;
mod overview;
mod plugins;
mod progress;
mod query;
mod rollout;
mod site;

use serde_json::{Value, json};

pub use campaign::Baseline;
use context::Context;
use query::{Query, View};

use crate::Source;

/// All that the views are made from.
pub struct Viewer {
    /// The objects.
    pub source: Source,
    /// The plans that campaigns are compared with.
    pub baselines: Vec<Baseline>,
    /// What suggested commands begin with.
    pub program: &'static str,
}

impl Viewer {
    /// The view with what is known of its source, or `null` if nothing has changed since the page last asked.
    pub(crate) fn answer(&self, query: &Query) -> Value {
        // Taken first, so that a change that comes during the read is sent again.
        let revision = self.source.revision();
        if query.after == Some(revision) {
            return Value::Null;
        }
        let context = Context::new(&self.source, query.at, self.program);
        let view = match query.view {
            _ if context.reading.is_loading => Ok(json!({ "kind": "loading" })),
            View::Overview => Ok(overview::view(&context, query)),
            View::Rollout => rollout::view(&context, query),
            View::Site => site::view(&context, query),
            View::Campaign => campaign::view(&context, query, &self.baselines),
            View::Plugins => Ok(plugins::view(&context)),
        };
        let mut answer = json!({
            "revision": revision,
            "now": context.reading.now,
            "source": self.source.describe(),
            "outage": context.reading.outage,
            "gaps": context.gaps(),
        });
        answer["view"] = view.unwrap_or_else(|message| json!({ "kind": "missing", "message": message }));
        answer
    }
}
