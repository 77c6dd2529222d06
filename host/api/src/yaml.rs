//! How YAML is read, here as in kubectl and on a spoke.

use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Options};

/// The options under which a text means what it does to Kubernetes' own parser. The caller sets the limits.
pub fn options() -> Options {
    serde_saphyr::options! {
        // Comments that are kept count against limits of their own, such as 32 in a row.
        emit_comments: false,
        // A map keeps the last value of a key.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        // A commit hash such as 12e4567 reads as a number too large to hold.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    }
}
