//! Plays a simulation once, and keeps its hub at a bounded number of moments.

use std::{collections::HashMap, sync::Arc};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Kind, Time, object::Body};
use tranche_core::operator::{Evidence, Summary};
use tranche_sim::{
    Error,
    input::{Input, Remarks},
    scenario::Scenario,
    world::World,
};

use super::Objects;

/// Past so many frames, the time between two is doubled.
const MOST_FRAMES: usize = 400;
const FIRST_STRIDE: TimeDelta = TimeDelta::seconds(10);

/// A simulation that has been played.
pub struct Recording {
    /// In order, and never empty. Each holds until the next.
    frames: Vec<(Time, Objects)>,
}

impl Recording {
    /// Plays the input, and gives what the simulator remarked on it too. Call it outside any async runtime.
    pub fn play(input: &Input, scenario: &Scenario) -> Result<(Recording, Remarks), Error> {
        let (mut frames, mut stride, mut seen) = (Vec::<(Time, Objects)>::new(), FIRST_STRIDE, None);
        let remarks = tranche_sim::observe(input, scenario, |world| {
            let versions = Some(versions(world));
            if seen != versions {
                seen = versions;
                frames.push((world.time(), frame(world, frames.last().map(|(_, objects)| objects))));
            }
            while frames.len() > MOST_FRAMES {
                stride = stride * 2;
                thin(&mut frames, stride);
            }
            // A run may idle for months.
            stride.max(world.now() / 5000)
        })?;
        Ok((Recording { frames }, remarks))
    }

    pub(super) fn start(&self) -> Time {
        self.frames[0].0
    }

    pub(super) fn end(&self) -> Time {
        self.frames[self.frames.len() - 1].0
    }

    /// The hub at the nearest moment within the run; by default at its start.
    pub(super) fn at(&self, time: Option<Time>) -> (&Objects, Time) {
        let time = time.map_or(self.start(), |time| time.clamp(self.start(), self.end()));
        (&self.frames[self.frames.partition_point(|(at, _)| *at <= time) - 1].1, time)
    }
}

/// Differs once anything but a cluster has changed. There are too many clusters to look at so often.
fn versions(world: &World) -> (usize, u64) {
    let all = Objects::kinds().filter(|kind| *kind != Kind::ManagedCluster).flat_map(|kind| world.objects(kind));
    all.fold((0, 0), |(count, latest), object| (count + 1, latest.max(object.version)))
}

fn frame(world: &World, before: Option<&Objects>) -> Objects {
    let mut objects = before.cloned().unwrap_or_default();
    Objects::kinds().for_each(|kind| objects.replace(kind, world.objects(kind).cloned().collect()));
    let hub = objects.hub();
    let open = hub.cgus.values().filter(|cgu| !Summary::has_ended(cgu));
    let wanted = open.flat_map(|cgu| Evidence::wanted(&Summary::of(cgu, world.time()), None).0);
    let children = wanted.filter_map(|key| match &world.object(Kind::Policy, &key)?.body {
        Body::Child(child) => Some((key, child.clone())),
        _ => None,
    });
    objects.children = Arc::new(children.collect::<HashMap<_, _>>());
    objects
}

/// Keeps the first frame, and the last of each stride. So a state that lasts longer than a stride is never lost.
fn thin<T>(frames: &mut Vec<(Time, T)>, stride: TimeDelta) {
    let strides = frames.iter().map(|(at, _)| at.timestamp().div_euclid(stride.num_seconds())).collect_vec();
    let mut is_kept = (0..).map(|place| place == 0 || strides.get(place) != strides.get(place + 1));
    frames.retain(|_| is_kept.next() == Some(true));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_start_the_end_and_each_state_that_lasts() {
        let mut frames = [0, 10, 20, 30, 9000, 9010].map(|it| (Time::UNIX_EPOCH + TimeDelta::seconds(it), it)).to_vec();
        thin(&mut frames, TimeDelta::seconds(100));
        assert_eq!(frames.iter().map(|(_, second)| *second).collect_vec(), [0, 30, 9010]);
    }
}
