//! Runs jobs one at a time, without letting a long one keep the next waiting until its end.

use std::time::Duration;

use tokio::sync::{Semaphore, watch};

pub struct Turns {
    place: Semaphore,
    /// How many jobs wait for their first turn.
    new: watch::Sender<usize>,
}

/// Counts a job as new for as long as it lives.
struct New<'a>(&'a watch::Sender<usize>);

impl Turns {
    pub fn new() -> Turns {
        Turns { place: Semaphore::new(1), new: watch::Sender::new(0) }
    }

    /// Runs a job to its end. Once it has run for `turn`, it is dropped for any job that has had no turn yet, and is
    /// started afresh afterwards. Jobs that have had one do not interrupt each other, so all of them end.
    pub async fn run<F: Future>(&self, turn: Duration, start: impl Fn() -> F) -> F::Output {
        self.new.send_modify(|count| *count += 1);
        let mut new = Some(New(&self.new));
        loop {
            let _place = self.place.acquire().await;
            drop(new.take());
            let must_give_way = async {
                tokio::time::sleep(turn).await;
                // The sender is in `self`, so this cannot fail.
                _ = self.new.subscribe().wait_for(|count| *count > 0).await;
            };
            tokio::select! {
                biased;
                output = start() => return output,
                () = must_give_way => {}
            }
        }
    }
}

impl Drop for New<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, future};

    use tokio::sync::Notify;

    use super::*;

    #[tokio::test]
    async fn a_long_job_gives_way_to_a_new_one_and_then_starts_afresh() {
        let (turns, started, finish) = (Turns::new(), RefCell::new(vec![]), Notify::new());
        let long = turns.run(Duration::ZERO, || {
            started.borrow_mut().push("long");
            finish.notified()
        });
        let short = async {
            turns.run(Duration::ZERO, || async { started.borrow_mut().push("short") }).await;
            finish.notify_one();
        };
        tokio::join!(biased; long, short);
        assert_eq!(started.into_inner(), ["long", "short", "long"]);
    }

    #[tokio::test]
    async fn a_job_that_is_dropped_while_it_waits_interrupts_nobody() {
        let turns = Turns::new();
        let _taken = turns.place.acquire().await;
        tokio::select! {
            biased;
            () = turns.run(Duration::ZERO, || future::ready(())) => panic!("it ran out of turn"),
            () = async { assert_eq!(*turns.new.borrow(), 1) } => {}
        }
        assert_eq!(*turns.new.borrow(), 0);
    }
}
