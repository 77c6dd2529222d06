//! What the sandbox makes of its compiler's children. A script stands in for them; the CLI's tests have the real one.

use std::{fs, os::unix::fs::symlink, time::Duration};

use rustix::process::{Pid, test_kill_process};
use tempfile::TempDir;
use tranche_sandbox::{CompileLimits, Compiler, Options, Sandbox};

use crate::support::*;

const HANG: &str = "exec sleep 3600";

struct Scripted {
    folder: TempDir,
    sandbox: Sandbox,
}

impl Scripted {
    /// The script has the component's length in `$2`, and its limits in `$3` and `$4`.
    fn new(behaviour: &str) -> Scripted {
        let folder = TempDir::new().unwrap();
        let program = folder.path().join("compiler");
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/compiler"), &program).unwrap();
        fs::write(folder.path().join("behaviour"), behaviour).unwrap();
        let compiler = Compiler::Child { program: Some(program), limits: CompileLimits::default() };
        Scripted { folder, sandbox: Sandbox::with(Options { compiler, ..Options::default() }).unwrap() }
    }

    /// Why a component of this length is not loaded.
    async fn refusal(&self, length: usize) -> String {
        let mut bytes = wat::parse_str("(component)").unwrap();
        bytes.resize(length, 0);
        self.sandbox.describe(bytes).await.unwrap_err().to_string()
    }

    fn started(&self) -> Vec<Pid> {
        let lines = fs::read_to_string(self.folder.path().join("started")).unwrap_or_default();
        lines.lines().map(|line| Pid::from_raw(line.parse().unwrap()).unwrap()).collect()
    }
}

async fn until(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

#[tokio::test]
async fn a_component_at_fault_is_told_why_and_is_not_compiled_again() {
    let cases = [
        ("kill -s XCPU $$", "compiling the component was stopped at the limit of 60 s of CPU time", 2),
        ("exit 11", "compiling the component was stopped at the limit of 512 MiB of memory", 2),
        ("exit 12", "the component's compiled code is larger than the limit of 128 MiB", 1),
        (r"printf 'two\nlines' >&2; exit 10", "the component cannot be compiled: two lines", 1),
        ("kill -s SEGV $$", "the component cannot be compiled: the compiler crashed with signal: 11", 1),
    ];
    for (behaviour, cause, lanes) in cases {
        let compiler = Scripted::new(behaviour);
        let (first, second) = tokio::join!(compiler.refusal(100), compiler.refusal(100));
        assert!(first.starts_with(cause), "{first}");
        assert_eq!([&second, &compiler.refusal(100).await], [&first; 2]);
        assert_eq!(compiler.started().len(), lanes, "{behaviour}");
    }
}

#[tokio::test]
async fn a_failure_of_the_host_is_not_remembered() {
    let cases = [
        ("kill -s KILL $$", "the compiler could not run: it ended with signal: 9"),
        ("echo no threads >&2; exit 1", "it ended with exit status: 1: no threads"),
        ("echo of another release", "its compiled code was refused"),
    ];
    for (behaviour, cause) in cases {
        let compiler = Scripted::new(behaviour);
        for attempt in 1..=2 {
            let refusal = compiler.refusal(100).await;
            assert!(refusal.starts_with("this host cannot load") && refusal.contains(cause), "{refusal}");
            assert_eq!(compiler.started().len(), attempt);
        }
    }
}

#[tokio::test]
async fn a_compiler_that_could_not_be_started_is_tried_again() {
    let compiler = Scripted::new("exit 12");
    let [program, away] = ["compiler", "away"].map(|name| compiler.folder.path().join(name));
    fs::rename(&program, &away).unwrap();
    assert!(compiler.refusal(100).await.contains("compiler: No such file"));
    fs::rename(away, program).unwrap();
    assert!(compiler.refusal(100).await.contains("compiled code is larger"));
}

#[tokio::test]
async fn dropping_a_load_kills_its_child() {
    let compiler = Scripted::new(HANG);
    tokio::select! {
        refusal = compiler.refusal(100) => panic!("{refusal}"),
        () = until(|| !compiler.started().is_empty()) => {}
    }
    until(|| test_kill_process(compiler.started()[0]).is_err()).await;
}

#[tokio::test]
async fn a_slow_component_moves_aside_for_small_ones() {
    let compiler =
        Scripted::new(&format!(r#"case "$2 $3" in "100 5") kill -s XCPU $$;; "100 60") {HANG};; *) exit 12;; esac"#));
    let other = async {
        until(|| compiler.started().len() == 2).await;
        compiler.refusal(200).await
    };
    tokio::select! {
        refusal = compiler.refusal(100) => panic!("{refusal}"),
        refusal = other => assert!(refusal.contains("compiled code is larger"), "{refusal}"),
    }
}

#[tokio::test]
async fn a_builtin_waits_for_no_other_component_and_those_take_one_place_in_each_lane() {
    let compiler = Scripted::new(&format!("case $2 in 10[12] | 500000[12]) {HANG};; *) exit 12;; esac"));
    let slow = |length| compiler.refusal(length);
    let built_in = async {
        until(|| compiler.started().len() == 2).await;
        compiler.sandbox.load(&builtin("progress"), None, &*world()).await.unwrap_err().to_string()
    };
    tokio::select! {
        refusals = async { tokio::join!(slow(101), slow(102), slow(5_000_001), slow(5_000_002)) } => panic!("{refusals:?}"),
        refusal = built_in => {
            assert!(refusal.contains("compiled code is larger"), "{refusal}");
            assert_eq!(compiler.started().len(), 3);
        }
    }
}
