//! Catches the lines that the sandbox would put in the controller's log.

use std::{fmt::Debug, sync::mpsc};

use tracing::{Event, Subscriber, field::Field};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

struct Lines(mpsc::Sender<String>);

/// The result of `work`, and the lines that plugins log on this thread meanwhile, each after its level.
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let (sender, lines) = mpsc::channel();
    let result = tracing::subscriber::with_default(tracing_subscriber::registry().with(Lines(sender)), work);
    (result, lines.try_iter().collect())
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event, _: Context<S>) {
        if event.metadata().target().starts_with("tranche_sandbox") {
            event.record(&mut |field: &Field, value: &dyn Debug| {
                if field.name() == "message" {
                    // The receiver outlives the work.
                    let _ = self.0.send(format!("{} {value:?}", event.metadata().level()));
                }
            });
        }
    }
}
