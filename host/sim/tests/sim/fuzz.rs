//! Random input for what the host parses itself.

mod answers;
mod files;
mod mutation;
#[path = "../../../sandbox/tests/sandbox/fuzz/runner.rs"]
mod runner;
mod selectors;
mod statuses;
mod templates;

use itertools::Itertools;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

use crate::support::*;
