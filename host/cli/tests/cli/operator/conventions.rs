use std::{fs, os::unix::process::CommandExt};

use itertools::Itertools;

use super::*;
use crate::ROOT;

#[test]
fn the_manual_lists_every_command_in_its_own_words() {
    let help = finish(binary("--help").env("COLUMNS", "200"), "").output().to_owned();
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = lines.filter_map(|line| line.trim().split_once(' ')).filter(|(name, _)| *name != "help");
    let manual = fs::read_to_string(format!("{ROOT}/docs/cli.md")).unwrap();
    let rows = manual.lines().skip_while(|line| !line.starts_with("| Command |")).skip(2);
    let rows = rows.map_while(|row| row.split(" | ").collect_tuple());
    let documented = rows.map(|(usage, about, _)| (usage.split(['`', ' ']).nth(2).unwrap(), about));
    assert_eq!(documented.collect_vec(), commands.map(|(name, about)| (name, about.trim())).collect_vec());
}

#[test]
fn as_a_kubectl_plugin_it_says_so_in_its_usage_and_its_advice() {
    let run = |args| finish(binary(args).arg0("/usr/local/bin/kubectl-tranche"), &ENDED).output().to_owned();
    assert!(run("status --help").contains("Usage: kubectl tranche status"));
    assert!(run("explain -f in.yaml").contains("`kubectl tranche retry up -n fleet`"));
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let run = tranche("completions bash", "");
    assert!(run.output().contains("--all-namespaces") && run.output().contains("tranche,approve)"));
}

#[test]
fn colour_is_for_terminals_and_no_color_switches_it_off() {
    let is_coloured = |set: &[&str]| {
        let mut command = binary("status -f in.yaml");
        finish(command.envs(set.iter().map(|name| (name, "1"))), &RUNNING).output().contains('\x1b')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

#[test]
fn no_text_in_a_status_acts_on_the_terminal() {
    for args in ["status", "status -o json", "status -o yaml", "explain", "explain up =1+1", "report -o html"] {
        let run = finish(binary(&format!("{args} -f in.yaml")).env("CLICOLOR_FORCE", "1"), WITH_CONTROL_CHARACTERS);
        let text = run.output();
        assert!(text.contains("[2J") || text.contains("]0;x"), "{args}: {text}");
        assert!(!["\x1b[2J", "\x1b]", "\x07", "\u{9b}"].iter().any(|it| text.contains(it)), "{args}: {text:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for args in ["status -f in.yaml", "explain -f in.yaml", "report -f in.yaml", "lint in.yaml", "completions zsh"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        finish(binary(args).stdout(writer), &RUNNING).output();
    }
}

#[test]
fn a_name_that_would_change_a_requests_path_is_refused() {
    assert!(tranche("pause other/up", "").refusal().contains("give the namespace with -n"));
    assert!(tranche("cancel up -n ..", "").refusal().contains("a name has lower-case letters"));
    assert!(tranche("resume cgu/up", "").refusal().contains("found no kubeconfig"));
    assert_eq!(tranche("lint in.yaml --context hub", ROLLOUT).refusal(), "error: to use a hub, add --from-hub");
}
