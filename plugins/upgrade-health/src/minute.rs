//! Time in whole minutes, so that the texts of all sites age together and cost one status write a minute.

use chrono::DateTime;
use serde::Deserialize;
use tranche_sdk::Time;

/// Minutes since 1970. It is read from RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Minute(pub u64);

impl Minute {
    pub fn of(time: Time) -> Minute {
        Minute(time.unix_millis / 60_000)
    }

    pub fn plus(self, minutes: u64) -> Minute {
        Minute(self.0.saturating_add(minutes))
    }

    /// Zero if `earlier` is later, as it is when a site's clock runs ahead.
    pub fn since(self, earlier: Minute) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl From<Minute> for Time {
    fn from(minute: Minute) -> Time {
        Time { unix_millis: minute.0.saturating_mul(60_000) }
    }
}

impl TryFrom<String> for Minute {
    type Error = String;

    fn try_from(text: String) -> Result<Minute, String> {
        let millis = DateTime::parse_from_rfc3339(&text).ok().and_then(|time| time.timestamp_millis().try_into().ok());
        millis.map(|unix_millis| Minute::of(Time { unix_millis })).ok_or_else(|| format!("{text:?} is not a time"))
    }
}
