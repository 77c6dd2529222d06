//! What one label was on each cluster when that started, in a character or two a cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const UNRECORDED: u8 = b'.';
const NO_VALUE: u8 = b'-';

/// What one label was on each planned cluster when that started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StartLabel {
    /// Its key.
    pub key: Name,
    /// Its values.
    #[serde(default)]
    pub values: Vec<Name>,
    /// For each cluster in the order of the plan, the index of its value in base 62 (`0-9A-Za-z`): one digit, or two if
    /// there are over 62 values. Dashes stand for none of them. Dots, or the end of the text, mean that it has not started.
    #[serde(default)]
    pub clusters: String,
}

impl StartLabel {
    /// The most values that are recorded of one label.
    pub const MOST_VALUES: usize = 250;

    /// The characters that each cluster takes.
    pub fn width(&self) -> usize {
        if self.values.len() > DIGITS.len() { 2 } else { 1 }
    }

    /// Whether another value can be added. What is recorded would be misread if the width changed.
    pub fn can_grow(&self) -> bool {
        self.values.len() != DIGITS.len() && self.values.len() < Self::MOST_VALUES
    }

    /// If the cluster at this position is recorded: the index of its value, if it had one of them.
    pub fn get(&self, position: usize) -> Option<Option<usize>> {
        let digits = self.clusters.as_bytes().chunks_exact(self.width()).nth(position)?;
        let index = digits.iter().try_fold(0, |index, byte| {
            let digit = match byte {
                b'0'..=b'9' => byte - b'0',
                b'A'..=b'Z' => byte - b'A' + 10,
                b'a'..=b'z' => byte - b'a' + 36,
                _ => return None,
            };
            Some(index * DIGITS.len() + usize::from(digit))
        });
        (digits[0] != UNRECORDED).then_some(index.filter(|index| *index < self.values.len()))
    }

    /// Records the index of the value of the cluster at this position.
    pub fn set(&mut self, position: usize, index: Option<usize>) {
        let (width, mut text) = (self.width(), std::mem::take(&mut self.clusters).into_bytes());
        text.resize(text.len().max((position + 1) * width), UNRECORDED);
        let digits = index.map_or([NO_VALUE; 2], |it| [it / DIGITS.len(), it].map(|it| DIGITS[it % DIGITS.len()]));
        text[position * width..][..width].copy_from_slice(&digits[2 - width..]);
        // Only a text that someone else wrote has characters that this could split.
        self.clusters = String::from_utf8(text).unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_values(count: usize) -> StartLabel {
        StartLabel { values: (0..count).map(|value| value.to_string().into()).collect(), ..StartLabel::default() }
    }

    #[test]
    fn every_value_reads_back_at_either_width() {
        for count in [1, 62, 63, StartLabel::MOST_VALUES] {
            let mut label = with_values(count);
            (0..count).rev().for_each(|index| label.set(index + 2, Some(index)));
            label.set(1, None);
            assert!((0..count).all(|index| label.get(index + 2) == Some(Some(index))), "{label:?}");
            assert_eq!([0, 1, count + 2].map(|position| label.get(position)), [None, Some(None), None]);
        }
    }

    #[test]
    fn a_damaged_text_gives_no_value_that_is_not_listed() {
        let mut label = StartLabel { clusters: "1z é".into(), ..with_values(2) };
        assert_eq!([0, 1, 2, 3].map(|position| label.get(position).flatten()), [Some(1), None, None, None]);
        label.set(3, Some(0));
        assert_eq!(label.clusters, "");
    }
}
