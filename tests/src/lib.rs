//! Tranche, end to end.
