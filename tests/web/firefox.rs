//! Opens every view in headless Firefox, through its Marionette protocol.

use crate::fixture::Bench;
use crate::support::{Process, wait_until};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

/// Visits each tab, and the tabs that it brings. Returns what each view says, and any exception.
const TOUR: &str = "
    const [done] = arguments, seen = {}, errors = [];
    window.addEventListener('error', (event) => errors.push(event.message));
    const next = () => [...document.querySelectorAll('nav a')].reverse().find((tab) => !(tab.id in seen));
    (async () => {
        for (let tab = next(); tab; tab = next()) {
            tab.click();
            do await new Promise((go) => setTimeout(go, 20)); while (document.querySelector('[aria-busy]'));
            seen[tab.id] = document.getElementById('view').textContent;
        }
        done({ seen, errors });
    })();";

struct Firefox {
    connection: BufReader<TcpStream>,
    _process: Process,
}

impl Firefox {
    fn start(bench: &Bench) -> Self {
        std::fs::create_dir(bench.path("firefox")).unwrap();
        // It takes any free port, and can look up no host.
        bench.write("firefox/user.js", "user_pref('marionette.port', 0);\nuser_pref('network.dns.disabled', true);\n");
        let mut command = Command::new("firefox-esr");
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(bench.path("firefox"));
        let process = Process::start(command.env("HOME", bench.path("firefox")));
        let port =
            || std::fs::read_to_string(bench.path("firefox/MarionetteActivePort")).ok()?.trim().parse::<u16>().ok();
        wait_until("Firefox's port", || port().is_some());
        let connection = BufReader::new(TcpStream::connect(("127.0.0.1", port().unwrap())).unwrap());
        let mut firefox = Self { connection, _process: process };
        firefox.receive();
        firefox.call("WebDriver:NewSession", json!({}));
        firefox
    }

    /// A message is its length, a colon and JSON.
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).unwrap();
        let mut message = vec![0; String::from_utf8(length).unwrap().trim_end_matches(':').parse().unwrap()];
        self.connection.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        let message = json!([0, 1, command, parameters]).to_string();
        write!(self.connection.get_mut(), "{}:{message}", message.len()).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{command}: {}", answer[2]);
        answer[3]["value"].take()
    }
}

#[test]
#[ignore = "needs firefox-esr"]
fn every_view_opens() {
    let bench = Bench::with_shop(&["--data-sim", "--timeline=100000", "--separate-threads", "--collect-jumps"]);
    bench.rgrind(&["report", "out", "--html", "profile.html"]);
    bench.rgrind(&["diff", "out", "out", "--html", "diff.html"]);
    let mut firefox = Firefox::start(&bench);
    for (page, least_tabs) in [("profile.html", 16), ("diff.html", 6)] {
        firefox.call("WebDriver:Navigate", json!({ "url": format!("file://{}", bench.path(page).display()) }));
        let tour = firefox.call("WebDriver:ExecuteAsyncScript", json!({ "script": TOUR, "args": [] }));
        assert_eq!(tour["errors"], json!([]));
        let views = tour["seen"].as_object().unwrap();
        assert!(views.len() >= least_tabs, "{:?}", views.keys().collect::<Vec<_>>());
        for (tab, text) in views.iter().map(|(tab, text)| (tab, text.as_str().unwrap())) {
            let has_mistake = ["could not be read", "NaN", "undefined"].iter().any(|mistake| text.contains(mistake));
            assert!(!text.is_empty() && !has_mistake, "{tab}: {text}");
        }
    }
}
