//! Drives headless Chromium through the DevTools protocol, over a pipe.

use crate::support::wait_until;
use base64::Engine;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use tempfile::TempDir;

/// Chromium takes commands on descriptor 3 and answers on 4. It gets no way to resolve a host.
const LAUNCH: &str = "exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --host-resolver-rules='MAP * ~NOTFOUND' --remote-debugging-pipe --user-data-dir=\"$1\" 3<&0 4>&1 >/dev/null";

/// The text of each cell, by the key of its column.
pub type Row = BTreeMap<String, String>;

/// One tab. Any exception, console error or request that a page causes fails the test.
pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<String>,
    calls: u64,
    _profile: TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH, "sh"]).arg(profile.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (answers, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            answers
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });
        let mut browser = Self { process, messages, session: None, calls: 0, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attached = browser.call("Target.attachToTarget", json!({ "targetId": tab, "flatten": true }));
        browser.session = attached["sessionId"].as_str().map(String::from);
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1500, 860);
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.load(&format!("file://{}", page.display()));
        browser
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Loads an address afresh, as someone does who was sent a link.
    pub fn load(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": "about:blank" }));
        self.call("Page.navigate", json!({ "url": url }));
        self.wait_for("document.readyState === 'complete' && document.querySelector('#status, .empty')");
        self.settle();
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        let request = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {}", answer["exceptionDetails"]);
        answer["result"]["value"].take()
    }

    pub fn wait_for(&mut self, condition: &str) {
        wait_until(condition, || self.eval(&format!("!!({condition})")) == true);
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        self.map(selector, "element.textContent")
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).into_iter().next().unwrap_or_else(|| panic!("there is no {selector}"))
    }

    /// An expression in `element`, for each that matches.
    pub fn map<T: serde::de::DeserializeOwned>(&mut self, selector: &str, expression: &str) -> Vec<T> {
        let script = format!("[...document.querySelectorAll({})].map((element) => {expression})", json!(selector));
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    /// The rows that a table has built: all of a short one, and those in view of a long one.
    pub fn rows(&mut self, table: &str) -> Vec<Row> {
        let cell = "[cell.dataset.column,
            cell.querySelector(':scope > .function')?.title.split('\\n')[0] ?? cell.textContent]";
        self.map(
            &format!("#{table} .rows .row"),
            &format!("Object.fromEntries([...element.children].map((cell) => {cell}))"),
        )
    }

    /// All rows of a table, by scrolling through it.
    pub fn all_rows(&mut self, table: &str) -> Vec<Row> {
        let count = self.map::<usize>(&format!("#{table}"), "element.ariaRowCount - 1")[0];
        let mut rows = BTreeMap::new();
        while rows.len() < count {
            self.eval(&format!("document.getElementById('{table}-row-{}')?.scrollIntoView()", rows.len().max(1) - 1));
            self.settle();
            let (places, known) =
                (self.map::<usize>(&format!("#{table} .rows .row"), "+element.ariaRowIndex"), rows.len());
            rows.extend(places.into_iter().zip(self.rows(table)));
            assert!(rows.len() > known, "scrolling {table} stops at row {known}");
        }
        rows.into_values().collect()
    }

    pub fn click(&mut self, selector: &str) {
        self.click_on(selector, "");
    }

    /// Clicks, with the mouse, near the top of the first element that matches and contains `text`.
    pub fn click_on(&mut self, selector: &str, text: &str) {
        let point = self.eval(&format!(
            "{{ const element = [...document.querySelectorAll({})].find((each) => each.textContent.includes({}));
                element.scrollIntoView({{ block: 'nearest', inline: 'nearest' }});
                const {{ x, y, width, height }} = element.getBoundingClientRect();
                [x + Math.min(width / 2, 60), y + Math.min(height / 2, 9)] }}",
            json!(selector),
            json!(text)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
        self.settle();
    }

    /// Picks an option in the menu for a setting.
    pub fn pick(&mut self, setting: &str, value: &str) {
        let menu = format!("document.getElementById('set-{setting}')");
        assert_eq!(self.eval(&format!("{menu}.value = {}; {menu}.value", json!(value))), value);
        self.eval(&format!("{menu}.dispatchEvent(new Event('change'))"));
        self.settle();
    }

    pub fn press(&mut self, key: &str) {
        let text = if key.chars().count() == 1 { key } else { "" };
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": text }));
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
        self.settle();
    }

    /// Replaces the search text.
    pub fn search(&mut self, text: &str) {
        self.eval("document.getElementById('search').focus(); document.getElementById('search').select()");
        self.call("Input.insertText", json!({ "text": text }));
        self.settle();
    }

    /// Chooses a function from the list.
    pub fn choose(&mut self, name: &str) {
        self.search(name);
        let place = self.rows("flat").iter().position(|row| row["name"] == name).expect(name);
        self.click(&format!("#flat-row-{place}"));
        self.search("");
        assert_eq!(self.text("#chosen .name"), name);
    }

    /// Leaves a picture in `target/tmp/screenshots`, for people to look at.
    pub fn screenshot(&mut self, name: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        self.call("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": 0, "y": 0 }));
        let picture = self.call("Page.captureScreenshot", json!({}));
        let bytes = base64::prelude::BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(folder.join(format!("{name}.png")), bytes))
            .unwrap();
    }

    /// Waits until the page has drawn what it was asked to.
    pub fn settle(&mut self) {
        self.wait_for("!document.querySelector('[aria-busy]')");
        self.eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
        let text = self.eval("document.getElementById('view')?.textContent ?? ''");
        for mistake in ["could not be read", "NaN", "undefined"] {
            assert!(!text.as_str().unwrap().contains(mistake), "the view says {mistake}: {text}");
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).expect("is chromium installed?");
        loop {
            let mut message = self.messages.recv_timeout(Duration::from_secs(120)).expect("an answer from chromium");
            let url = message["params"]["request"]["url"].as_str().unwrap_or("data:");
            let is_complaint =
                message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["level"] == "error";
            let is_local = url.starts_with("data:") || url.starts_with("file:") && url.ends_with(".html");
            assert!(is_local && !is_complaint && message["error"].is_null(), "during {method}: {message}");
            if message["id"] == self.calls {
                return message["result"].take();
            }
        }
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = json!(session);
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        // Chromium also exits when its pipe closes, which waiting does first.
        let _ = self.send("Browser.close", json!({}));
        let _ = self.process.wait();
    }
}
