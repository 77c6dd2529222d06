//! A hash for names that are stored.

/// FNV-1a. The standard library's hash may change with the compiler, and a rollout outlasts an upgrade of Tranche.
pub fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
