//! Names that only one test uses.
//!
//! Tests share hubs, so two that took the same name for a fleet, a namespace or a Plugin would collide, but only when
//! both ran. The harness takes such a name only from [`unique!`], and the same name in two places does not compile.

use std::{fmt, ops::Deref};

/// A name that is written once in all the tests.
#[derive(Clone, Copy)]
pub struct Unique(&'static str);

/// Implemented for each name that is taken. Two implementations for one name conflict.
#[allow(dead_code, reason = "only its implementations matter")]
pub trait UsedByOneTestOnly<const NAME: u64> {}

/// Takes a name. Write it in the test itself: a helper that two tests call would give both the same.
macro_rules! unique {
    ($name:literal) => {{
        #[allow(non_local_definitions, reason = "it must conflict with those of other tests")]
        impl $crate::harness::UsedByOneTestOnly<{ $crate::harness::Unique::hash($name) }> for () {}
        $crate::harness::Unique::taken_by_the_macro($name)
    }};
}
pub(crate) use unique;

impl Unique {
    pub const fn taken_by_the_macro(name: &'static str) -> Unique {
        Unique(name)
    }

    /// FNV-1a, since a const parameter cannot be a string.
    pub const fn hash(name: &str) -> u64 {
        let (mut hash, mut rest) = (0xcbf2_9ce4_8422_2325_u64, name.as_bytes());
        while let [byte, others @ ..] = rest {
            (hash, rest) = ((hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3), others);
        }
        hash
    }

    /// `<name>-<suffix>`, for a test that needs several.
    pub fn and(self, suffix: &str) -> Unique {
        Unique(format!("{self}-{suffix}").leak())
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl Deref for Unique {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for Unique {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
