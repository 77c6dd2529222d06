//! Stops a leader's work once its Lease may have gone to another.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard},
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

use crate::lock;

/// A moment on both clocks. The monotonic one may stand still while a machine is suspended, and the other may be set
/// back.
#[derive(Clone, Copy)]
pub(crate) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Moment {
        Moment(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// The time for which a leader may act. Once that has run out it is never extended, since work has been held back.
#[derive(Clone)]
pub(crate) struct Fence {
    /// When the last renewal was sent; `None` once the fence has shut.
    renewed: Arc<Mutex<Option<Moment>>>,
    span: Duration,
}

impl Fence {
    /// One that is open for `span` after each renewal.
    pub fn new(renewed: Moment, span: Duration) -> Fence {
        Fence { renewed: Arc::new(Mutex::new(Some(renewed))), span }
    }

    /// One that never shuts, for a controller that has no rival.
    pub fn open() -> Fence {
        Fence::new(Moment::now(), Duration::MAX)
    }

    pub fn extend(&self, renewed: Moment) {
        if let Some(last) = self.checked().as_mut() {
            *last = renewed;
        }
    }

    /// How long it stays open; `None` if it has shut.
    pub fn left(&self) -> Option<Duration> {
        self.checked().map(|renewed| self.span.saturating_sub(renewed.elapsed()))
    }

    /// Lets work go on only while the fence is open. It looks each time that the work is about to move, so a process
    /// that wakes from a freeze goes no further even with a plugin call that it had begun.
    pub async fn guard<T>(self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| if self.left().is_some() { work.as_mut().poll(context) } else { Poll::Pending }).await
    }

    fn checked(&self) -> MutexGuard<'_, Option<Moment>> {
        let mut renewed = lock(&self.renewed);
        renewed.take_if(|renewed| renewed.elapsed() >= self.span);
        renewed
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// A moment that only the wall clock knows to be long ago, as after a suspension.
    fn long_ago() -> Moment {
        Moment(Instant::now(), SystemTime::now() - 2 * HOUR)
    }

    #[test]
    fn a_fence_that_has_shut_is_not_extended() {
        let fence = Fence::new(long_ago(), HOUR);
        fence.extend(Moment::now());
        assert_eq!(fence.left(), None);
    }

    #[test]
    fn work_that_has_begun_goes_no_further_once_the_fence_has_shut() {
        for (renewed, result) in [(Moment::now(), Some(Ok(()))), (long_ago(), None)] {
            let (fence, (reply, replied)) = (Fence::new(Moment::now(), HOUR), oneshot::channel());
            let mut work = pin!(fence.clone().guard(replied));
            assert_eq!(work.as_mut().now_or_never(), None);
            fence.extend(renewed);
            reply.send(()).unwrap();
            assert_eq!(work.now_or_never(), result);
        }
    }
}
