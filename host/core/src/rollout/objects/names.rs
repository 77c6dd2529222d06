//! The names of the objects that a rollout makes. Each is recorded in the status at its first use.

use sha2::{Digest, Sha256};
use tranche_api::{Meta, Name, labels};

use super::owned::{self, cut, label_value};
use crate::rollout::context::Context;

fn given_suffix(cgu: &Meta) -> Option<&str> {
    cgu.annotation(labels::NAME_SUFFIX).filter(|suffix| !suffix.is_empty())
}

fn entry(scope: &str, desired: &str) -> Name {
    format!("{scope}/{desired}").into()
}

/// The desired name with a suffix. Unless the CGU gives one, the suffix follows from its uid, so an object can be
/// made before its name is stored and a restart still finds it.
fn safe_name(cgu: &Meta, scope: &str, desired: &str) -> Name {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let suffix = match given_suffix(cgu) {
        Some(given) => given.to_owned(),
        None => {
            let hash = Sha256::digest(format!("{}/{scope}/{desired}", cgu.uid));
            hash[..5].iter().map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()])).collect()
        }
    };
    format!("{}-{suffix}", cut(desired, 252usize.saturating_sub(suffix.len() + scope.len()))).into()
}

/// The name for an object, recorded at first use. An object that is ours and has this desired name keeps its own.
pub fn name_for(cx: &mut Context, scope: &str, desired: &str) -> Name {
    let entry = entry(scope, desired);
    if let Some(name) = cx.state.names.get(&entry) {
        return name.clone();
    }
    let is_it = |full: &Name| if scope.is_empty() { full.ends_with(entry.as_str()) } else { *full == entry };
    let adopted = owned::list_all(cx).into_iter().find(|(_, object)| object.desired_name.as_ref().is_some_and(is_it));
    let name = adopted.map_or_else(|| safe_name(&cx.cgu.metadata, scope, desired), |((_, key), _)| key.name.clone());
    cx.state.names.insert(entry, name.clone());
    name
}

/// The same for an object whose name must be a label value. A longer name is replaced, even a recorded one, unless
/// the CGU gives a suffix: its objects then have exactly TALM's names.
pub fn shorten_name(cx: &mut Context, scope: &str, desired: &str) -> Name {
    let mut name = name_for(cx, scope, desired);
    if name.len() > labels::MAX_VALUE && given_suffix(&cx.cgu.metadata).is_none() {
        name = label_value(&name);
        cx.state.names.insert(entry(scope, desired), name.clone());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_is_cut_to_a_legal_one() {
        let cgu = Meta { annotations: [(labels::NAME_SUFFIX.into(), "abc".into())].into(), ..Meta::default() };
        let desired = format!("{}.{}", "x".repeat(246), "y".repeat(50));
        assert_eq!(safe_name(&cgu, "ns", &desired), format!("{}-abc", "x".repeat(246)));
    }
}
