//! `tranche teardown`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use itertools::Itertools;
use serde_json::{Map, Value, json};
use tranche_api::plugin::{Finding, GroupKind, HubRead, Limits, PluginSpec, Source};
use tranche_core::{
    grants::ALL_NAMESPACES,
    hook::{Answer, Call, Failure, Question},
};
use tranche_sandbox::Sandbox;

use crate::show::{BOLD, Output, printable};

const PLUGIN: &str = "site-teardown";

/// The kinds whose objects the plugin names if it may read them.
const OPTIONAL_READS: [(&str, &[&str]); 7] = [
    ("metal3.io", &["PreprovisioningImage", "DataImage", "HardwareData"]),
    ("agent-install.openshift.io", &["Agent", "InfraEnv"]),
    ("extensions.hive.openshift.io", &["AgentClusterInstall"]),
    ("hive.openshift.io", &["ClusterDeployment"]),
    ("work.open-cluster-management.io", &["ManifestWork"]),
    ("addon.open-cluster-management.io", &["ManagedClusterAddOn"]),
    ("rbac.authorization.k8s.io", &["RoleBinding"]),
];

/// The reasons that say that SITE was a mistake, and those that say that nothing is amiss.
const MISTAKES: [&str; 2] = ["NoSuchNamespace", "NotASite"];
const SOUND: [&str; 2] = ["NotTerminating", "InProgress"];

/// The parts of a message that get a line of their own.
const HEADINGS: [&str; 3] = ["Likely cause:", "Next step:", "Held by:"];

const AFTER_HELP: &str = "\
It changes nothing. It needs to list Namespaces, BareMetalHosts and Secrets, and asks for no Secret's data.

Exit status: 0 if no teardown is stuck, 1 if one is or may be, 2 if SITE is no site or the hub cannot be read.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The site's namespace [default: every site that is being deleted]
    #[arg(value_parser = namespace)]
    site: Option<String>,
    /// How long a teardown must stand still to count as stuck [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    grace: Option<u64>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    hub: crate::run::HubArgs,
}

/// Runs the plugin once, with no remedy granted, and prints what it finds.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let findings = tokio::runtime::Runtime::new()?.block_on(inspect(&args))?;
    if let Some(mistake) = findings.iter().find(|finding| MISTAKES.contains(&finding.reason.as_str())) {
        bail!(printable(&mistake.message));
    }
    args.output.print(&report(&findings), || text(&findings))?;
    let is_sound = |finding: &Finding| SOUND.contains(&finding.reason.as_str());
    Ok(if findings.iter().all(is_sound) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn inspect(args: &Args) -> anyhow::Result<Vec<Finding>> {
    let client = tranche_hub::connect(args.hub.kubeconfig.as_deref(), args.hub.context.clone()).await?;
    // A built-in plugin is never cached.
    let outside = tranche_hub::outside(&client, PathBuf::new());
    let sandbox = Sandbox::new().context("cannot start the plugin sandbox")?;
    let source = Source { builtin: Some(PLUGIN.into()), ..Source::default() };
    let spec = PluginSpec { source, settings: settings(args), ..PluginSpec::default() };
    let component = sandbox.load(&spec, None, &*outside).await?;
    let mut grants = component.wants;
    grants.hub_reads.extend(optional_reads());
    let call = Call {
        plugin: PLUGIN.into(),
        digest: component.digest,
        grants,
        // There is no next pass, and the hub may be far away.
        limits: Limits { time_millis: 600_000, requests: 50_000, memory_mib: 512, ..Limits::default() },
        settings: spec.settings,
        dry_run: true,
        cgu: None,
        progress: Default::default(),
        timers: Default::default(),
        kept: Default::default(),
        earlier: Default::default(),
        fleet: Default::default(),
        spokes: Default::default(),
        now: std::time::SystemTime::now().into(),
        question: Question::Inspect,
    };
    match sandbox.call(call, outside).await.answer {
        Ok(Answer::Inspect(findings, _)) => Ok(findings),
        Ok(_) => bail!("the plugin {PLUGIN} answered another question"),
        Err(Failure::Error(cause)) => bail!(printable(&cause)),
        Err(failure) => bail!("the plugin {PLUGIN} {failure}"),
    }
}

fn settings(args: &Args) -> Map<String, Value> {
    let all = [("reportEarly", json!(true)), ("site", json!(args.site)), ("graceSeconds", json!(args.grace))];
    all.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect()
}

fn optional_reads() -> impl Iterator<Item = HubRead> {
    OPTIONAL_READS.into_iter().flat_map(|(group, kinds)| {
        kinds.iter().map(move |&kind| HubRead {
            kind: GroupKind { group: group.into(), kind: kind.into() },
            namespaces: vec![ALL_NAMESPACES.into()],
        })
    })
}

fn text(findings: &[Finding]) -> String {
    let break_before = |text: String, part: &&str| text.replacen(&format!(" {part}"), &format!("\n  {part}"), 1);
    let paragraph = |Finding { name, reason, message, .. }: &Finding| {
        let title = printable(&if name.is_empty() { reason.to_string() } else { format!("{name}: {reason}") });
        format!("{BOLD}{title}{BOLD:#}\n  {}", HEADINGS.iter().fold(printable(message), break_before))
    };
    if findings.is_empty() { "No site is being deleted.".into() } else { findings.iter().map(paragraph).join("\n\n") }
}

fn report(findings: &[Finding]) -> Value {
    let entry = |it: &Finding| json!({ "site": it.name, "reason": it.reason, "message": it.message });
    json!({ "findings": findings.iter().map(entry).collect::<Vec<_>>() })
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_legal = tranche_api::labels::is_subdomain(text) && !text.contains('.') && text.len() <= 63;
    is_legal.then(|| text.into()).ok_or("a namespace's name has up to 63 lower-case letters, digits and '-'")
}

fn seconds(text: &str) -> anyhow::Result<u64> {
    let seconds = humantime::parse_duration(text)?.as_secs();
    anyhow::ensure!((1..=365 * 24 * 60 * 60).contains(&seconds), "give from 1s to 365d");
    Ok(seconds)
}
