use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use serde_json::Value;
use tocsin_channels::http_client;

const KEY: &str = "test-key";

/// The `tocsin` program that `make build` put beside this test binary.
pub fn tocsin(folder: &Path) -> Command {
    let tests = std::env::current_exe().unwrap();
    let program = tests.parent().unwrap().with_file_name("tocsin");
    assert!(program.exists(), "run `make build` first");
    let mut command = Command::new(program);
    command.current_dir(folder).env("TOCSIN_API_KEY", KEY).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// `tocsin dev`, running in a folder that holds `catalog/`.
pub struct Process {
    pub url: String,
    folder: std::path::PathBuf,
    child: Mutex<Child>,
    client: reqwest::Client,
}

impl Process {
    pub fn start(folder: &Path) -> Process {
        let mut child = tocsin(folder)
            .args(["dev", "--port", "0"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let url = lines.next().expect("it starts").unwrap().rsplit(' ').next().unwrap().to_owned();
        std::thread::spawn(move || lines.count());
        let client = http_client().no_proxy().build().unwrap();
        Process { url, folder: folder.to_owned(), child: child.into(), client }
    }

    /// Runs a remote command. Returns whether it succeeded, and what it printed.
    pub fn run(&self, arguments: &[&str]) -> (bool, String) {
        let output =
            tocsin(&self.folder).env("TOCSIN_URL", &self.url).args(arguments).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let (_, printed) = self.run(&[arguments, &["--json"]].concat());
        serde_json::from_str(&printed).expect(&printed)
    }

    pub fn post(&self, path: &str, body: impl ToString) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).bearer_auth(KEY).body(body.to_string())
    }

    pub async fn advance(&self, by: &str) {
        let advanced = self.post("/dev/clock", serde_json::json!({"advance": by})).send().await;
        advanced.unwrap().error_for_status().unwrap();
    }

    pub async fn get(&self, path: &str) -> Value {
        let response = self.client.get(format!("{}{path}", self.url)).bearer_auth(KEY).send().await;
        serde_json::from_str(&response.unwrap().error_for_status().unwrap().text().await.unwrap())
            .unwrap()
    }

    /// SIGKILL.
    pub fn kill(&self) {
        let mut child = self.child.lock().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
