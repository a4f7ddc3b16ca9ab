//! A scripted editor. Fixtures have `$0` at the cursor.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::sync::Once;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(240);
pub const BINARY: &str = env!("CARGO_BIN_EXE_attune");

/// A scratch project, with settings and stored counts of its own.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        static SETUP: Once = Once::new();
        let project = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(project.path("")).unwrap();
        project.write("../config.toml", "threads = 1\nbudget_ms = 60000\n");
        files.iter().for_each(|(name, text)| project.write(name, text));
        SETUP.call_once(|| drop(project.run(&["setup"])));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        let base = self.0.path().canonicalize().unwrap();
        name.strip_prefix("../").map_or_else(|| base.join("root").join(name), |outside| base.join(outside))
    }

    pub fn uri(&self, name: &str) -> String {
        if name.contains(':') { name.into() } else { format!("file://{}", self.path(name).display()) }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env("ATTUNE_CONFIG", self.path("../config.toml"))
            .env("ATTUNE_DATA_DIR", self.path("../data"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    /// A command with the runtime at hand, an empty cache, and nothing of the user's for reaching the hub.
    pub fn with_empty_cache(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("HF_") || name.to_lowercase().ends_with("_proxy"))
        {
            command.env_remove(name);
        }
        command.env("ATTUNE_CACHE_DIR", self.path("../cache")).env("HF_HOME", self.path("../hf"));
        command.env("ORT_DYLIB_PATH", library());
        command
    }

    /// A command whose cache holds no text yet, and links to the models.
    pub fn with_own_cache(&self, arguments: &[&str]) -> Command {
        std::fs::create_dir_all(self.path("../cache")).unwrap();
        for entry in std::fs::read_dir(cache()).unwrap().flatten() {
            if !["indexes", "search"].contains(&&*entry.file_name().to_string_lossy()) {
                std::os::unix::fs::symlink(entry.path(), self.path("../cache").join(entry.file_name())).ok();
            }
        }
        let mut command = self.command(arguments);
        command.env("ATTUNE_CACHE_DIR", self.path("../cache"));
        command
    }

    /// Makes the root large enough for its memory to be cached.
    pub fn fill_until_cached(&self) {
        let comments = format!("#{}\n", " filler".repeat(36)).repeat(4_000);
        (0..9).for_each(|number| self.write(&format!("filler/{number}.py"), &comments));
    }

    /// The output of a command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(arguments)).unwrap()
    }

    pub fn editor(&self, settings: Value) -> Editor<'_> {
        Editor::start(self, self.command(&["serve", "--stdio"]), json!({"initializationOptions": settings}))
    }
}

/// The one line of complaint from a command that must fail.
pub fn complaint(output: std::io::Result<Output>) -> String {
    let output = output.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    let lines: Vec<&str> = said.lines().filter(|line| line.starts_with("attune: ")).collect();
    assert_eq!((output.status.code(), lines.len()), (Some(1), 1), "{said}");
    lines[0].into()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "{what} never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The cache that the tests share with the user.
pub fn cache() -> PathBuf {
    std::env::var_os("ATTUNE_CACHE_DIR").map_or_else(|| dirs::cache_dir().unwrap().join("attune"), PathBuf::from)
}

fn manifest(text: &str) -> toml::Table {
    text.parse().unwrap()
}

/// The folder of the cached model's own files, once there is a [`Project`].
pub fn checkpoint() -> PathBuf {
    let preset = manifest(include_str!("../../models/smollm2-135m/manifest.toml"));
    cache().join(format!("smollm2-135m-{}", &preset["revision"].as_str().unwrap()[..8]))
}

/// What the cache calls the model in a folder.
pub fn local_name(folder: &Path) -> String {
    format!("local-{:016x}", xxhash_rust::xxh3::xxh3_64(folder.to_str().unwrap().as_bytes()))
}

/// ONNX Runtime's library, once there is a [`Project`].
pub fn library() -> PathBuf {
    use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
    let version = manifest(include_str!("../../models/runtime.toml"))["cpu"]["version"].as_str().unwrap().to_owned();
    let cached = || cache().join(format!("onnxruntime-{version}/{DLL_PREFIX}onnxruntime{DLL_SUFFIX}"));
    std::env::var_os("ORT_DYLIB_PATH").map_or_else(cached, PathBuf::from)
}

pub fn read_trace(path: &Path) -> Value {
    serde_json::from_reader(flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())).unwrap()
}

pub struct Editor<'a> {
    pub project: &'a Project,
    pub server: Child,
    pub input: Option<ChildStdin>,
    messages: Receiver<Value>,
    /// Everything but the replies that were waited for.
    pub heard: Vec<Value>,
    pub capabilities: Value,
    last_id: u64,
    /// The document in use, and its text and cursor.
    pub uri: String,
    pub text: String,
    pub cursor: usize,
    others: HashMap<String, (String, usize)>,
}

impl<'a> Editor<'a> {
    /// `params` override those of `initialize`.
    pub fn start(project: &'a Project, mut command: Command, params: Value) -> Self {
        let log = std::fs::File::create(project.path("../log")).unwrap();
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (mut output, (arrived, messages)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || -> Option<()> {
            loop {
                let header: Vec<String> =
                    output.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let mut body = vec![0; header.first()?.strip_prefix("Content-Length: ")?.parse().ok()?];
                output.read_exact(&mut body).ok()?;
                arrived.send(serde_json::from_slice(&body).unwrap()).ok()?;
            }
        });
        let (input, (heard, capabilities, last_id, uri, text, cursor, others)) =
            (server.stdin.take(), Default::default());
        let mut editor =
            Self { project, server, input, messages, heard, capabilities, last_id, uri, text, cursor, others };
        let offered = json!({"textDocument": {"inlineCompletion": {}}, "window": {"workDoneProgress": true}});
        let mut all = json!({"processId": null, "rootUri": project.uri(""), "capabilities": offered});
        all.as_object_mut().unwrap().extend(params.as_object().unwrap().clone());
        editor.capabilities = editor.call("initialize", all)["capabilities"].take();
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn send_bytes(&mut self, body: &[u8]) {
        let frame = [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat();
        self.input.as_mut().unwrap().write_all(&frame).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        message.as_object_mut().unwrap().retain(|key, value| key != "params" || !value.is_null());
        self.send_bytes(message.to_string().as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The whole reply to a request.
    pub fn reply(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        loop {
            if let Some(at) =
                self.heard.iter().position(|message| message.get("id") == Some(&id) && message.get("method").is_none())
            {
                return self.heard.remove(at);
            }
            let message = self.messages.recv_timeout(PATIENCE).unwrap();
            if message.get("id").is_some() && message.get("method").is_some() {
                let result =
                    if message["method"] == "workspace/applyEdit" { json!({"applied": true}) } else { Value::Null };
                self.send(json!({"id": message["id"], "result": result}));
            }
            self.heard.push(message);
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        let mut reply = self.reply(id);
        assert!(reply.get("error").is_none(), "{reply}");
        reply["result"].take()
    }

    pub fn status(&mut self) -> Value {
        self.call("attune/status", Value::Null)
    }

    /// Waits until the server has nothing left to do.
    pub fn settle(&mut self) {
        eventually("settling", || self.status()["busy"] == false);
    }

    /// What the user has been told, once that is `least` things. A message may come after the reply to a later request.
    pub fn told(&mut self, least: usize) -> Vec<String> {
        eventually("being told", || self.told_so_far().len() >= least);
        self.told_so_far()
    }

    fn told_so_far(&mut self) -> Vec<String> {
        self.status();
        let shown = self.heard.iter().filter(|message| message["method"] == "window/showMessage");
        shown.map(|message| message["params"]["message"].as_str().unwrap().into()).collect()
    }

    /// Makes an open document the one in use.
    pub fn switch(&mut self, name: &str) {
        let old = std::mem::replace(&mut self.uri, self.project.uri(name));
        self.others.insert(old, (std::mem::take(&mut self.text), self.cursor));
        (self.text, self.cursor) = self.others.remove(&self.uri).unwrap_or_default();
    }

    pub fn open(&mut self, name: &str, fixture: &str) {
        self.switch(name);
        (self.text, self.cursor) = (fixture.replace("$0", ""), fixture.find("$0").unwrap_or(0));
        self.notify(
            "textDocument/didOpen",
            json!({"textDocument": {"uri": self.uri, "languageId": "", "version": 1, "text": self.text}}),
        );
    }

    fn units(&self, text: &str) -> usize {
        match self.capabilities["positionEncoding"].as_str().unwrap() {
            "utf-8" => text.len(),
            "utf-32" => text.chars().count(),
            _ => text.encode_utf16().count(),
        }
    }

    pub fn position(&self, offset: usize) -> Value {
        let before = self.text[..offset].replace("\r\n", "\n").replace('\r', "\n");
        json!({"line": before.matches('\n').count(), "character": self.units(before.rsplit('\n').next().unwrap())})
    }

    pub fn edit(&mut self, start: usize, end: usize, inserted: &str) {
        let change = json!({"range": {"start": self.position(start), "end": self.position(end)}, "text": inserted});
        self.text.replace_range(start..end, inserted);
        self.cursor = start + inserted.len();
        // Versions need only rise, and here they leave gaps.
        self.last_id += 3;
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": {"uri": self.uri, "version": self.last_id}, "contentChanges": [change]}),
        );
    }

    pub fn type_in(&mut self, text: &str) {
        self.edit(self.cursor, self.cursor, text);
    }

    /// The parameters of a request at the cursor. `trigger` is 1 for an explicit one and 2 for an automatic one.
    pub fn here(&self, trigger: u8) -> Value {
        json!({"textDocument": {"uri": self.uri}, "position": self.position(self.cursor), "context": {"triggerKind": trigger}})
    }

    /// The cursor's line once `inserted` has replaced `range`.
    pub fn accepted(&self, range: &Value, inserted: &Value) -> String {
        let is_end = |letter| letter == '\n' || letter == '\r';
        let line =
            self.text[self.text[..self.cursor].rfind(is_end).map_or(0, |at| at + 1)..].split(is_end).next().unwrap();
        let [start, end] = ["start", "end"].map(|side| {
            assert_eq!(range[side]["line"], self.position(self.cursor)["line"]);
            (0..=line.len())
                .find(|&at| line.get(..at).is_some_and(|part| range[side]["character"] == self.units(part)))
                .unwrap()
        });
        format!("{}{}{}", &line[..start], inserted.as_str().unwrap(), &line[end..])
    }

    /// The lines that a request at the cursor offers.
    pub fn lines(&mut self, trigger: u8) -> Vec<String> {
        let result = self.call("textDocument/inlineCompletion", self.here(trigger));
        result["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| self.accepted(&item["range"], &item["insertText"]))
            .collect()
    }

    /// The lines that a request offers after a pause at the cursor.
    pub fn settled(&mut self, trigger: u8) -> Vec<String> {
        self.settle();
        self.type_in("");
        self.settle();
        self.lines(trigger)
    }

    /// The best whole line for a fixture.
    pub fn best(&mut self, name: &str, fixture: &str) -> String {
        self.open(name, fixture);
        self.settled(1).into_iter().next().unwrap_or_default()
    }

    /// Whether `name` is in any line offered for a fixture, or in anything that was learned for it.
    pub fn knows(&mut self, name: &str, file: &str, fixture: &str) -> bool {
        self.open(file, fixture);
        let (lines, learned) = (self.settled(1), self.call("attune/explain", self.here(1)));
        lines.concat().contains(name) || learned.to_string().contains(name)
    }

    pub fn has_my_text(&mut self) -> bool {
        self.status()["textHash"] == hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&self.text))
    }

    /// The server's resident megabytes, and its CPU time in milliseconds.
    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn usage(&self) -> (u64, u64) {
        let (mut system, id) = (sysinfo::System::new().unwrap(), sysinfo::Pid::from_u32(self.server.id()));
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[id]), true);
        system.process(id).map(|process| (process.memory() / 1_000_000, process.accumulated_cpu_time())).unwrap()
    }

    /// Ends the server as the protocol says.
    pub fn end(&mut self) {
        self.call("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        assert_eq!(self.exit_code(), Some(0));
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the end of the server", || self.server.try_wait().unwrap().is_some());
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .filter(|path| !path.ends_with(".lock"))
        .collect()
}

/// A Python function that calls `name` on a ledger, several times over.
pub fn uses(name: &str) -> String {
    ["open", "close", "audit"]
        .map(|verb| format!("def {verb}_books(ledger):\n    total = ledger.{name}(year)\n    return total\n\n"))
        .concat()
}

/// A function in which that call is being typed.
pub const CALLER: &str = "def report(ledger):\n    total = ledger.$0\n    return total\n";
