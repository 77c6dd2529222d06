//! Names for bytes.

pub use tranche_core::outside::sha256;

/// Whether `text` has the form that [`sha256`] gives, which makes it safe in a URL and a file name.
pub fn is_sha256(text: &str) -> bool {
    let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hex)
}
