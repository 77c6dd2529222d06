//! `tranche ui`, and a real browser on its page.

use std::{
    cell::RefCell,
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::json;

use super::{Folder, process::Process, until};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser/driver.js");

/// A running `tranche ui`.
pub struct Ui {
    /// As `127.0.0.1:PORT`.
    pub host: String,
    pub key: String,
    _process: Process,
    _folder: Folder,
}

impl Ui {
    pub fn start(command: &mut Command) -> Ui {
        let folder = Folder::new();
        let mut process = Process::start_printing(command, &folder.join("log"));
        let (host, key) = until("it prints its address and its key", || {
            process.assert_running();
            let log = process.log();
            let (host, rest) = log.split_once("http://")?.1.split_once("/\nKey:")?;
            Some((host.to_owned(), rest.split_once('\n')?.0.trim().to_owned()))
        });
        Ui { host, key, _process: process, _folder: folder }
    }

    pub fn address(&self) -> String {
        format!("http://{}/", self.host)
    }
}

/// Chromium, in Tokyo's time zone. Each step waits until it can be done, and fails on any error in the console.
/// The driver closes the browser when its input ends, so neither outlives the tests.
pub struct Browser(RefCell<(Child, Lines<BufReader<ChildStdout>>)>);

impl Browser {
    #[track_caller]
    pub fn open(ui: &Ui) -> Browser {
        let started = Command::new("node").arg(DRIVER).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut driver = started.expect("the tests of the page need Node.js");
        let replies = BufReader::new(driver.stdout.take().unwrap()).lines();
        let browser = Browser(RefCell::new((driver, replies)));
        browser.visit(ui);
        browser
    }

    /// Opens the page, and gives it its key.
    #[track_caller]
    pub fn visit(&self, ui: &Ui) -> &Browser {
        self.step(&["open", &ui.address(), &ui.key])
    }

    /// Does one of the `steps` of `tests/browser/driver.js`.
    #[track_caller]
    pub fn step(&self, step: &[&str]) -> &Browser {
        let (driver, replies) = &mut *self.0.borrow_mut();
        let reply = writeln!(driver.stdin.as_mut().unwrap(), "{}", json!(step)).ok().and_then(|()| replies.next());
        let reply = reply.expect("the driver has ended; scripts/test finds or installs what it needs").unwrap();
        let failure: Option<String> = serde_json::from_str(&reply).unwrap();
        assert!(failure.is_none(), "{step:?}: {}", failure.unwrap_or_default());
        self
    }

    #[track_caller]
    pub fn see(&self, text: &str) -> &Browser {
        self.step(&["see", text])
    }

    #[track_caller]
    pub fn miss(&self, text: &str) -> &Browser {
        self.step(&["miss", text])
    }

    #[track_caller]
    pub fn follow(&self, link: &str) -> &Browser {
        self.step(&["click", "link", link])
    }

    #[track_caller]
    pub fn click(&self, button: &str) -> &Browser {
        self.step(&["click", "button", button])
    }

    #[track_caller]
    pub fn fill(&self, label: &str, text: &str) -> &Browser {
        self.step(&["fill", label, text])
    }

    /// Waits until the view offers these verbs, and no other.
    #[track_caller]
    pub fn offers(&self, verbs: &str) -> &Browser {
        self.step(&["offers", verbs])
    }

    /// Gives the open dialog a reason, confirms it, and closes it once it says `outcome`.
    #[track_caller]
    pub fn confirm(&self, button: &str, reason: &str, outcome: &str) -> &Browser {
        self.fill("Reason", reason).click(button).miss("Reason, which is recorded").see(outcome).click("Close")
    }

    /// Runs axe in both themes, at a phone's width and a desktop's. At neither may the page scroll sideways.
    #[track_caller]
    pub fn audit(&self) -> &Browser {
        self.step(&["audit"])
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.get_mut().0.wait();
    }
}
