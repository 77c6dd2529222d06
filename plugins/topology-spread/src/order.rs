//! An order that keeps neighbours apart.

use std::collections::BTreeMap;

/// A site's name, and its value of each label.
pub type Site<'a> = (&'a str, &'a [String]);

/// Spreads the sites of each value of the first label evenly over the whole order, and those within a value by the next
/// label. Taking turns would leave the largest group's sites together at the end, waiting for each other.
pub fn spread<'a>(sites: Vec<Site<'a>>) -> Vec<&'a str> {
    // Each group has the position of its first site, which breaks ties.
    let mut groups: BTreeMap<&String, (usize, Vec<Site>)> = BTreeMap::new();
    for (position, &(name, place)) in sites.iter().enumerate() {
        let Some((value, within)) = place.split_first() else { return sites.iter().map(|site| site.0).collect() };
        groups.entry(value).or_insert((position, vec![])).1.push((name, within));
    }
    let mut ranked = BTreeMap::new();
    for (first, members) in groups.into_values() {
        let size = members.len() as u64;
        for (turn, name) in (0..).zip(spread(members)) {
            ranked.insert((turn * sites.len() as u64 / size, first), name);
        }
    }
    ranked.into_values().collect()
}

#[cfg(test)]
mod tests {
    /// Each letter of a name is the value of one label.
    fn spread(names: &str) -> String {
        let place = |name: &str| name.chars().filter(char::is_ascii_alphabetic).map(String::from).collect::<Vec<_>>();
        let sites: Vec<_> = names.split_whitespace().map(|name| (name, place(name))).collect();
        super::spread(sites.iter().map(|(name, place)| (*name, place.as_slice())).collect()).join(" ")
    }

    #[test]
    fn groups_of_one_size_take_turns_in_the_order_given() {
        assert_eq!(spread("b1 b2 a1 a2 c1 c2"), "b1 a1 c1 b2 a2 c2");
        assert_eq!(spread(""), "");
    }

    #[test]
    fn a_small_group_is_spread_over_the_whole_of_a_large_one() {
        assert_eq!(spread("a1 a2 a3 a4 a5 a6 b1 b2"), "a1 b1 a2 a3 a4 b2 a5 a6");
    }

    #[test]
    fn the_second_label_orders_the_sites_that_share_the_first() {
        assert_eq!(spread("ax1 ax2 ay1 ay2 bz1"), "ax1 bz1 ay1 ax2 ay2");
    }
}
