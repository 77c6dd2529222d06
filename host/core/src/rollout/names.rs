//! The names and owner labels of the objects that a rollout makes.

use sha2::{Digest, Sha256};
use tranche_api::{Key, Meta, Name, labels};

use super::Turn;

/// The values of the owner labels on a CGU's objects.
pub fn owner(cgu: &Meta) -> Key {
    Key::new(cgu.namespace.clone(), label_value(&cgu.name))
}

/// A name as a label value: one that is too long is cut, and kept distinct by a hash.
pub fn label_value(name: &Name) -> Name {
    if name.len() <= labels::MAX_VALUE {
        return name.clone();
    }
    let hash = hex::encode(&Sha256::digest(name)[..5]);
    format!("{}-{hash}", cut(name, labels::MAX_VALUE - hash.len() - 1)).into()
}

fn cut(text: &str, bytes: usize) -> &str {
    text[..text.floor_char_boundary(bytes)].trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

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

impl Turn<'_> {
    /// The name for an object, recorded at first use. An object that is ours and has this desired name keeps its own.
    pub(super) fn name_for(&mut self, scope: &str, desired: &str) -> Name {
        let entry = entry(scope, desired);
        if let Some(name) = self.state.names.get(&entry) {
            return name.clone();
        }
        let is_it = |full: &Name| if scope.is_empty() { full.ends_with(entry.as_str()) } else { *full == entry };
        let adopted = self.owned().find(|(_, object)| object.desired_name.as_ref().is_some_and(is_it));
        let name =
            adopted.map_or_else(|| safe_name(&self.at.cgu.metadata, scope, desired), |((_, key), _)| key.name.clone());
        self.state.names.insert(entry, name.clone());
        name
    }

    /// The same for an object whose name must be a label value. A longer name is replaced, even a recorded one, unless
    /// the CGU gives a suffix: its objects then have exactly TALM's names.
    pub(super) fn shorten_name(&mut self, scope: &str, desired: &str) -> Name {
        let mut name = self.name_for(scope, desired);
        if name.len() > labels::MAX_VALUE && given_suffix(&self.at.cgu.metadata).is_none() {
            name = label_value(&name);
            self.state.names.insert(entry(scope, desired), name.clone());
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_become_distinct_legal_label_values() {
        let [a, b] = ["a", "b"].map(|last| label_value(&format!("{}.{last}", "x".repeat(70)).into()));
        assert_ne!(a, b);
        assert_eq!((a.len(), labels::check_value(&a)), (63, Ok(())));
        assert_eq!(label_value(&"short".into()), "short");
    }

    #[test]
    fn a_long_name_is_cut_to_a_legal_one() {
        let cgu = Meta { annotations: [(labels::NAME_SUFFIX.into(), "abc".into())].into(), ..Meta::default() };
        let desired = format!("{}.{}", "x".repeat(246), "y".repeat(50));
        assert_eq!(safe_name(&cgu, "ns", &desired), format!("{}-abc", "x".repeat(246)));
    }
}
