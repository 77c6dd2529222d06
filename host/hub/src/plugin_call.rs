//! Makes one plugin call for the engine, counts it, and offers it to the recorder.

use std::{sync::Arc, time::Instant};

use tranche_core::hook::{Call, Returned};
use tranche_sandbox::Sandbox;

use crate::{Controller, metrics::METRICS, outside::HubOutside, recorder::Recorder};

/// What the calls of one term share.
#[derive(Clone)]
pub(crate) struct Caller {
    sandbox: Sandbox,
    outside: Arc<HubOutside>,
    recorder: Arc<Recorder>,
}

impl Caller {
    pub fn new(controller: &Controller, outside: &Arc<HubOutside>) -> Caller {
        let recorder = Recorder::start(controller.client.clone(), &controller.plugin_runtime).into();
        Caller { sandbox: controller.sandbox.clone(), outside: outside.clone(), recorder }
    }

    pub async fn call(self, call: Call) -> Returned {
        let (plugin, point, began) = (call.plugin.clone(), call.question.point(), Instant::now());
        let (returned, capture) = tranche_record::call(&self.sandbox, call, self.outside).await;
        METRICS.count_call(&plugin, point, began.elapsed());
        if let Some(capture) = capture {
            self.recorder.offer(capture);
        }
        returned
    }
}
