//! Headless Chromium, controlled over its DevTools pipe with real mouse and key events.

use crate::support::skip_test;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// Chromium reads commands from descriptor 3 and writes responses to descriptor 4.
const LAUNCH_SCRIPT: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Browser {
    process: Child,
    responses: BufReader<ChildStdout>,
    session: Option<Value>,
    last_call_id: u64,
    events: Vec<Value>,
    _user_data_directory: tempfile::TempDir,
}

impl Browser {
    /// Starts Chromium and loads `page`. Skips the test and returns `None` if Chromium is not installed.
    pub fn open(page: &Path) -> Option<Self> {
        let program =
            ["chromium", "google-chrome", "chromium-browser"].into_iter().find_map(|name| which::which(name).ok());
        let Some(program) = program else {
            skip_test("chromium");
            return None;
        };
        let user_data_directory = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", LAUNCH_SCRIPT])
            .arg(program)
            .arg(format!("--user-data-dir={}", user_data_directory.path().display()));
        // Chromium's sandbox cannot start as root or in most containers. Only pages that the tests wrote are loaded.
        command.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--window-size=1366,900",
        ]);
        command.args([
            "--remote-debugging-pipe",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let responses = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            responses,
            session: None,
            last_call_id: 0,
            events: Vec::new(),
            _user_data_directory: user_data_directory,
        };
        let target = browser.call_method("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call_method("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"]
                .take(),
        );
        for domain in ["Runtime", "Log", "Network"] {
            browser.call_method(&format!("{domain}.enable"), json!({}));
        }
        browser.load_page(page);
        Some(browser)
    }

    pub fn load_page(&mut self, page: &Path) {
        let url = format!("file://{}", page.display()).replace(' ', "%20");
        self.call_method("Page.navigate", json!({"url": url}));
        self.wait_until(&format!("location.href === {} && document.querySelector('.view') !== null", json!(url)));
    }

    pub fn call_method(&mut self, method: &str, params: Value) -> Value {
        self.last_call_id += 1;
        let mut message = json!({"id": self.last_call_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.responses.read_until(0, &mut bytes).unwrap();
            let mut response: Value =
                serde_json::from_slice(bytes.strip_suffix(b"\0").expect("Chromium exited")).unwrap();
            if response["id"] == self.last_call_id {
                assert!(response["error"].is_null(), "{method}: {response}");
                return response["result"].take();
            }
            self.events.push(response);
        }
    }

    #[track_caller]
    pub fn evaluate_script(&mut self, script: &str) -> Value {
        let mut response = self.call_method("Runtime.evaluate", json!({"expression": script, "returnByValue": true}));
        assert!(response["exceptionDetails"].is_null(), "{script}: {response}");
        response["result"]["value"].take()
    }

    pub fn wait_until(&mut self, condition: &str) {
        let start = Instant::now();
        while self.evaluate_script(condition) != true {
            self.assert_no_errors_or_requests();
            assert!(start.elapsed() < TIMEOUT, "timed out waiting for: {condition}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn get_texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({})].map(element => element.textContent)", json!(selector));
        serde_json::from_value(self.evaluate_script(&script)).unwrap()
    }

    /// Clicks the first element that matches `selector` and contains `text`.
    #[track_caller]
    pub fn click_element(&mut self, selector: &str, text: &str) {
        let center = self.evaluate_script(&format!(
            "{{ const element = [...document.querySelectorAll({})].find(match => match.textContent.includes({}));
                element.scrollIntoView({{block: 'center'}});
                const box = element.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector),
            json!(text)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": center[0], "y": center[1], "button": "left", "clickCount": 1});
            self.call_method("Input.dispatchMouseEvent", event);
        }
    }

    pub fn show_view(&mut self, view: &str) {
        self.click_element(&format!("nav a[href='#{view}']"), "");
        self.wait_for_view(view);
    }

    pub fn wait_for_view(&mut self, view: &str) {
        self.wait_until(&format!("document.querySelector('.view').dataset.view === '{view}'"));
    }

    pub fn press_key(&mut self, key: &str) {
        let text = if key == "Enter" { "\r" } else { "" };
        self.call_method("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": text}));
        self.call_method("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key}));
    }

    /// Focuses the view's first search box with the `/` key, and types `text`.
    pub fn type_search_query(&mut self, text: &str) {
        self.press_key("/");
        self.call_method("Input.insertText", json!({"text": text}));
    }

    /// Asserts that the page logged no message, threw no exception and requested no other resource.
    pub fn assert_no_errors_or_requests(&self) {
        for event in &self.events {
            let is_unexpected = match event["method"].as_str().unwrap_or_default() {
                "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => true,
                "Network.requestWillBeSent" => {
                    let request = &event["params"];
                    request["type"] != "Document" && request["request"]["url"] != "data:,"
                }
                _ => false,
            };
            assert!(!is_unexpected, "{event}");
        }
    }
}

impl Drop for Browser {
    /// Chromium and its child processes exit when the pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
