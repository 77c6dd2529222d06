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
pub(crate) struct LeaseGuard {
    /// When the last renewal was sent; `None` once it has expired.
    renewed: Arc<Mutex<Option<Moment>>>,
    span: Duration,
}

impl LeaseGuard {
    /// One that is valid for `span` after each renewal.
    pub fn new(renewed: Moment, span: Duration) -> LeaseGuard {
        LeaseGuard { renewed: Arc::new(Mutex::new(Some(renewed))), span }
    }

    /// One that never expires, for a controller that runs without an election.
    pub fn unlimited() -> LeaseGuard {
        LeaseGuard::new(Moment::now(), Duration::MAX)
    }

    pub fn extend(&self, renewed: Moment) {
        if let Some(last) = self.checked().as_mut() {
            *last = renewed;
        }
    }

    /// How long it stays valid; `None` if it has expired.
    pub fn left(&self) -> Option<Duration> {
        self.checked().map(|renewed| self.span.saturating_sub(renewed.elapsed()))
    }

    /// Lets work go on only while it is valid. It looks each time that the work is about to move, so a process
    /// that wakes from a freeze goes no further even with a plugin call that it had begun.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> T {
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
    fn a_guard_that_has_expired_is_not_extended() {
        let guard = LeaseGuard::new(long_ago(), HOUR);
        guard.extend(Moment::now());
        assert_eq!(guard.left(), None);
    }

    #[test]
    fn work_that_has_begun_goes_no_further_once_the_guard_has_expired() {
        for (renewed, result) in [(Moment::now(), Some(Ok(()))), (long_ago(), None)] {
            let (guard, (reply, replied)) = (LeaseGuard::new(Moment::now(), HOUR), oneshot::channel());
            let mut work = pin!(guard.clone().run(replied));
            assert_eq!(work.as_mut().now_or_never(), None);
            guard.extend(renewed);
            reply.send(()).unwrap();
            assert_eq!(work.now_or_never(), result);
        }
    }
}
