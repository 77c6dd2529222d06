//! The page with no hub: on a simulation, and on a saved copy.

use std::{fs, process::Command};

use crate::harness::{Browser, Folder, Ui};

fn tranche(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.args(args.split_whitespace()).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"));
    command
}

#[test]
fn a_simulated_night_is_played_scrubbed_grouped_and_searched() {
    let ui = Ui::start(&mut tranche("ui --demo --clusters 200"));
    let page = Browser::open(&ui);
    page.see("Simulation");

    page.step(&["go", "#/?at=2026-03-14T22:55:00Z"])
        .see("Mar 15, 07:55 AM")
        .see("Stage canaries is waiting for approval");
    page.click("Play").miss("Stage canaries is waiting for approval");
    page.step(&["press", "Simulated time", "End"]).follow("platform-upgrade").see("Ended").offers("");
    page.see("timed out at operators").see("syncStatus is Failed").follow("nic=e810").see("4 sites found");
    page.step(&["choose", "Group by", "nic"]).step(&["reload"]).see("4 sites found").see("0 of 4").audit();
    page.fill("Search sites", "nic=(")
        .see("The selector cannot be read")
        .fill("Search sites", "lab")
        .see("1 site found");

    page.step(&["choose", "Group by", "Nothing"]).step(&["press", "All: 200 sites", "ArrowRight"]).see("site-001: ");
    page.step(&["press", "All: 200 sites", "Enter"]).see("name=site-001").step(&["back"]).see("1 site found");
}

#[test]
fn a_saved_copy_is_shown_as_of_its_last_moment_and_offers_no_verb() {
    let folder = Folder::new();
    let saved = tranche("simulate stuck-batch-times-out --stop-at 24h").output().unwrap().stdout;
    fs::write(folder.join("night.yaml"), saved).unwrap();
    let ui = Ui::start(tranche("ui -f").arg(folder.join("night.yaml")));
    let page = Browser::open(&ui);
    page.see("night.yaml, as of Jan 1").see("Needs a person").follow("default/stuck").see("timed out at").offers("");
}
