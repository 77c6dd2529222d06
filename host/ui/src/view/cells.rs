//! A rollout's sites: all of them as cells in groups, and a page of those that are searched for as rows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Labels, Name};
use tranche_core::{
    fleet::Fleet,
    operator::{self, Group, SiteSelector, Summary},
    rollout::{Site, SiteStatus},
};

use super::query::Query;

/// The state of a site that completed, and is now non-compliant or unavailable. It must not look like a success.
pub const BROKEN: &str = "broken";
/// A label with more values has the rest in one group.
const MOST_GROUPS: usize = 60;

pub fn is_broken(group: &Group) -> bool {
    group.likeness.result == SiteStatus::Complete
}

/// Each site with its state in words.
pub fn states(summary: &Summary) -> impl Iterator<Item = (&Site, &'static str)> {
    let broken: HashSet<&Name> = summary.broken.iter().map(|site| &site.name).collect();
    summary.sites.iter().map(move |site| match site.status {
        SiteStatus::Complete if broken.contains(&site.name) => (site, BROKEN),
        status => (site, operator::words(status)),
    })
}

pub fn counts(summary: &Summary) -> HashMap<&'static str, usize> {
    states(summary).map(|(_, state)| state).counts()
}

pub fn row(site: &Site, state: &str) -> Value {
    let Site { name, reason, batch, step, started_at, ended_at, deadline, .. } = site;
    json!({
        "name": name, "state": state, "reason": reason, "batch": batch, "step": step,
        "startedAt": started_at, "endedAt": ended_at, "deadline": deadline,
    })
}

struct Cell<'a> {
    site: &'a Site,
    state: &'static str,
    labels: &'a Labels,
    is_found: bool,
}

/// `like` has the sites that the query's field of that name stands for.
pub fn view(summary: &Summary, fleet: &Fleet, query: &Query, like: &[Name]) -> Value {
    let (search, like, unlabelled) = (query.search.trim(), like.iter().collect::<HashSet<_>>(), Labels::new());
    // No name has these characters.
    let selector = search.contains(['=', '!', '(']).then(|| search.parse::<SiteSelector>());
    let part = search.to_lowercase();
    let cells = states(summary).map(|(site, state)| {
        let labels = fleet.get(&site.name).map_or(&unlabelled, |cluster| &cluster.labels);
        let is_found = (query.state.is_empty() || query.state == state)
            && (query.like.is_empty() || like.contains(&site.name))
            && match &selector {
                Some(selector) => selector.as_ref().is_ok_and(|it| it.matches(labels)),
                None => site.name.contains(&part),
            };
        Cell { site, state, labels, is_found }
    });
    let cells = cells.collect_vec();
    let found = cells.iter().filter(|cell| cell.is_found).sorted_by_key(|cell| urgency(cell)).collect_vec();
    let rows = query.rows(found.len());
    let keys: HashSet<&Name> = cells.iter().flat_map(|cell| cell.labels.keys()).collect();
    json!({
        "labels": keys.into_iter().collect::<BTreeSet<_>>(),
        "groups": groups(&cells, &query.by),
        "searchError": selector.and_then(Result::err).map(|error| error.to_string()),
        "offset": rows.start,
        "total": found.len(),
        "rows": found[rows].iter().map(|cell| row(cell.site, cell.state)).collect_vec(),
    })
}

fn urgency(cell: &Cell) -> u8 {
    match cell.site.status {
        _ if cell.site.is_failure || cell.state == BROKEN => 0,
        SiteStatus::InFlight => 1,
        status if operator::is_setback(status) => 2,
        SiteStatus::Waiting => 3,
        _ => 4,
    }
}

fn groups(cells: &[Cell], by: &str) -> Vec<Value> {
    let mut groups: BTreeMap<_, Vec<&Cell>> = BTreeMap::new();
    for cell in cells {
        let (number, title): (_, Option<Name>) = match by {
            "" => (None, Some(Name::default())),
            ":batch" => (cell.site.batch, cell.site.batch.map(|batch| format!("Batch {batch}").into())),
            ":step" => (None, cell.site.step.clone()),
            key => {
                (None, cell.labels.get(key).map(|value| if value.is_empty() { "\"\"".into() } else { value.clone() }))
            }
        };
        groups.entry((title.is_none(), number, title)).or_default().push(cell);
    }
    let none = Name::from(format!("No {}", by.trim_start_matches(':')));
    let mut groups =
        groups.into_iter().map(|((.., title), cells)| (title.unwrap_or(none.clone()), cells)).collect_vec();
    if groups.len() > MOST_GROUPS {
        let rest = groups.split_off(MOST_GROUPS - 1);
        groups.push((format!("{} others", rest.len()).into(), rest.into_iter().flat_map(|(_, cells)| cells).collect()));
    }
    let group = |(title, cells): (Name, Vec<&Cell>)| {
        let cells = cells.iter().map(|cell| json!([cell.site.name, cell.state, cell.is_found]));
        Value::from_iter([("title", json!(title)), ("cells", cells.collect())])
    };
    groups.into_iter().map(group).collect()
}
