//! Makes one plugin call for the engine, and counts it.

use std::{sync::Arc, time::Instant};

use tranche_core::hook::{Call, Returned};
use tranche_sandbox::Sandbox;

use crate::{Controller, metrics::METRICS, outside::HubOutside};

/// What the calls of one term share.
#[derive(Clone)]
pub(crate) struct Caller {
    sandbox: Sandbox,
    outside: Arc<HubOutside>,
}

impl Caller {
    pub fn new(controller: &Controller, outside: &Arc<HubOutside>) -> Caller {
        Caller { sandbox: controller.sandbox.clone(), outside: outside.clone() }
    }

    pub async fn call(self, call: Call) -> Returned {
        let (plugin, point, began) = (call.plugin.clone(), call.question.point(), Instant::now());
        let returned = self.sandbox.call(call, self.outside).await;
        METRICS.count_call(&plugin, point, began.elapsed());
        returned
    }
}
