//! Defers a site that is offline, and counts a site complete only once it has stayed reachable and compliant.

use std::time::Duration;

use chrono::{DateTime, Datelike, Timelike};
use serde::Deserialize;
use tranche_sdk::{Decision, Gate, Metadata, Plugin, Point, Result, Subject, Time, clusters, context, metadata};

const SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "refuseAfterMinutes": { "type": "integer", "minimum": 0, "maximum": 43200 },
    "holdMinutes": { "type": "integer", "minimum": 0, "maximum": 10080 }
  }
}"#;

const MINUTE: u64 = 60_000;

/// A deadline that is further past than this many minutes fell while the gate was not asked, as in a pause.
const UNWATCHED: u64 = 5;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    refuse_after_minutes: u64,
    hold_minutes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { refuse_after_minutes: 30, hold_minutes: 5 }
    }
}

/// The plugin.
pub struct SiteReady;

tranche_sdk::export!(SiteReady: gate);

impl Plugin for SiteReady {
    fn metadata() -> Metadata {
        metadata!(Point::ClusterGate, Point::CompletionGate).settings_schema(SCHEMA)
    }
}

impl Gate for SiteReady {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let (settings, now): (Settings, _) = (context::settings()?, context::now());
        let decide = |subject: &Subject| {
            let name = subject.cluster.as_ref().ok_or("the gate was asked about no cluster")?;
            if point == Point::CompletionGate {
                return Ok(settings.completion(clusters::steady_since(name), now));
            }
            let is_online = clusters::get(std::slice::from_ref(name)).iter().any(|site| site.available == Some(true));
            Ok(settings.start(is_online, subject.state_of_this_turn().and_then(|state| state.parse().ok()), now))
        };
        subjects.iter().map(decide).collect()
    }
}

impl Settings {
    /// The state is the minute at which an offline site is refused. Whole minutes let sites share a line of the status.
    fn start(&self, is_online: bool, deadline: Option<u64>, now: Time) -> Decision {
        if is_online {
            return if deadline.is_some() { Decision::allow().keep("") } else { Decision::allow() };
        }
        let minute = now.unix_millis / MINUTE;
        let deadline = (deadline.filter(|deadline| minute <= deadline + UNWATCHED))
            .unwrap_or(now.unix_millis.div_ceil(MINUTE) + self.refuse_after_minutes);
        match self.refuse_after_minutes {
            0 => Decision::refuse("it is offline"),
            minutes if deadline <= minute => Decision::refuse(format!("it has been offline for {minutes} min")),
            _ => {
                let reason = format!("offline, and refused at {} unless it is back", utc(deadline));
                Decision::wait_until(Time { unix_millis: deadline * MINUTE }, reason).keep(deadline.to_string())
            }
        }
    }

    fn completion(&self, steady_since: Option<Time>, now: Time) -> Decision {
        match steady_since.map(|since| since + Duration::from_mins(self.hold_minutes)) {
            None => Decision::wait("offline, so its compliance may be stale"),
            Some(end) if now < end => {
                Decision::wait_until(end, format!("must stay reachable and compliant for {} min", self.hold_minutes))
            }
            Some(_) => Decision::allow(),
        }
    }
}

fn utc(minute: u64) -> String {
    let at = DateTime::from_timestamp(minute.cast_signed() * 60, 0).unwrap_or_default();
    format!("{}-{:02}-{:02} {:02}:{:02} UTC", at.year(), at.month(), at.day(), at.hour(), at.minute())
}
