//! Settings, and the layers that they come from: defaults, config file, editor, command line.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{Error, Result};
use super::read::read_text;

/// Everything that a user can set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Whether to suggest anything. Off pauses all work.
    pub enabled: bool,
    /// Language ids that get no suggestions, such as "markdown".
    pub disabled_languages: Vec<String>,
    /// The model: a preset that `attune models` lists, a hub name such as "owner/name", or the absolute path of a folder.
    pub model: String,
    /// A folder written by `attune train gate`, used in place of the shipped weights. Empty for the shipped ones.
    pub weights: String,
    /// How the model's weights are stored.
    pub precision: Precision,
    /// Where the model runs.
    pub device: Device,
    /// Threads for the model. 0 takes one per core, four at most.
    #[schemars(range(min = 0, max = 64))]
    pub threads: usize,
    /// Forbids all downloads.
    pub offline: bool,
    /// Milliseconds within which an automatic request is answered.
    #[schemars(range(min = 5, max = 60_000))]
    pub budget_ms: u64,
    /// An automatic request shows only the part of the line that is at least this likely to be right.
    #[schemars(range(min = 0.0, max = 1.0))]
    pub min_confidence: f64,
    /// The most lines in a suggestion. Above 1, it goes on to the end of the statement or block.
    #[schemars(range(min = 1, max = 32))]
    pub max_lines: usize,
    /// The longest prompt, in tokens. Longer is slower.
    #[schemars(range(min = 16, max = 7680))]
    pub prompt_tokens: usize,
    /// Adaptation to the open file (TSSA).
    pub adapt: Adapt,
    /// The project memory.
    pub memory: Memory,
    /// The search for the line.
    pub decode: Decode,
    /// Search by description.
    pub search: Search,
}

/// Settings of the adapter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Adapt {
    /// Gradient steps on the support windows. 0 turns adaptation off.
    #[schemars(range(min = 0, max = 256))]
    pub steps: usize,
    /// Which identifiers choose the support windows.
    pub selection: Selection,
    /// About how many tokens of the open file to learn from.
    #[schemars(range(min = 64, max = 8192))]
    pub support_tokens: usize,
}

/// Settings of the project memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Memory {
    /// Whether to use what followed the same context elsewhere. Off also means that no other file is read.
    pub enabled: bool,
    /// How many pieces of similar code to put in the prompt.
    #[schemars(range(min = 0, max = 8))]
    pub snippets: usize,
}

/// Settings of the decoder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Decode {
    /// How many rival lines to follow at once. 1 is greedy.
    #[schemars(range(min = 1, max = 8))]
    pub beam: usize,
    /// Whether the memory drafts tokens for the model to check several at a time.
    pub drafts: bool,
}

/// Settings of search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Search {
    /// Whether the search adapter is fine-tuned on the workspace's own doc comments.
    pub learn: bool,
    /// The absolute path of a file of pairs to fine-tune it on instead. Empty for none.
    pub pairs: String,
    /// With no pairs, when to start from the known language that is nearest by the Sinkhorn distance.
    pub nearest_domain: When,
    /// With no pairs, whether to align the features with that language's by the geodesic flow kernel.
    pub align: bool,
}

/// When a method is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum When {
    /// Where it was measured to win.
    Auto,
    /// Everywhere.
    Always,
    /// Nowhere.
    Never,
}

/// How the model's weights are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// One byte a weight.
    Int8,
    /// Unquantised: four times the size and half the speed.
    F32,
}

/// Where the model runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// A real GPU if a short check shows that it agrees with the CPU and is faster; otherwise the CPU.
    Auto,
    /// The CPU.
    Cpu,
    /// Any GPU, through Vulkan, Metal or Direct3D.
    Webgpu,
    /// An NVIDIA card, with CUDA 13 and cuDNN 9 installed.
    Cuda,
}

impl Device {
    /// Whether it names a GPU.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Webgpu | Self::Cuda)
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Which identifiers choose the support windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    /// The rarest in the training corpus.
    Vocab,
    /// The highest count in this file over count in the training corpus.
    Proj,
    /// Every distinct identifier alike.
    Unique,
    /// Windows in a seeded random order.
    Random,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            disabled_languages: Vec::new(),
            model: "smollm2-135m".into(),
            weights: String::new(),
            precision: Precision::Int8,
            device: Device::Auto,
            threads: 0,
            offline: false,
            budget_ms: 100,
            min_confidence: 0.5,
            max_lines: 1,
            prompt_tokens: 384,
            adapt: Adapt::default(),
            memory: Memory::default(),
            decode: Decode::default(),
            search: Search::default(),
        }
    }
}

impl Default for Adapt {
    fn default() -> Self {
        Self { steps: 16, selection: Selection::Proj, support_tokens: 2048 }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { enabled: true, snippets: 5 }
    }
}

impl Default for Search {
    fn default() -> Self {
        Self { learn: true, pairs: String::new(), nearest_domain: When::Auto, align: false }
    }
}

impl Default for Decode {
    fn default() -> Self {
        Self { beam: 3, drafts: true }
    }
}

impl Settings {
    /// The user's config file: `ATTUNE_CONFIG`, or `attune/config.toml` in the system's config folder.
    pub fn config_path() -> Option<PathBuf> {
        let named = std::env::var_os("ATTUNE_CONFIG").map(PathBuf::from);
        named.or_else(|| Some(dirs::config_dir()?.join("attune").join("config.toml")))
    }

    /// The defaults, overlaid with the user's config file if there is one.
    pub fn from_config_file() -> Result<Self> {
        let (settings, problem) = Self::salvage_config_file();
        problem.map_or(Ok(settings), Err)
    }

    /// All of the config file that can be used, and what is wrong with the rest.
    pub fn salvage_config_file() -> (Self, Option<Error>) {
        let named = std::env::var_os("ATTUNE_CONFIG").is_some();
        let Some(path) = Self::config_path().filter(|path| named || path.exists()) else {
            return (Self::default(), None);
        };
        let relative = || Error::Setting("set ATTUNE_CONFIG to the absolute path of a file".into());
        let mut text = match if path.is_relative() { Err(relative()) } else { read_text(&path) } {
            Ok(text) => text,
            // The file may be what forbids downloads.
            Err(problem) => return (Self { offline: true, ..Self::default() }, Some(problem)),
        };
        let (mut settings, mut problem) = (Self::default(), None);
        let table: Value = loop {
            let error = match toml::from_str(&text) {
                Ok(table) => break table,
                Err(error) => error,
            };
            let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
            problem.get_or_insert(format!(":{}: {}", super::text::lines(&text[..at]).count(), error.message()));
            let line = super::text::line_at(&text, at);
            text.replace_range(if line.is_empty() { 0..text.len() } else { line }, "");
        };
        let problem = problem.or(settings.merge(&table).err().map(|error| format!(": {error}")));
        (settings, problem.map(|problem| Error::Setting(format!("{}{problem}", path.display()))))
    }

    /// The JSON schema of the settings, with every type written in place.
    pub fn schema() -> Value {
        let generator = schemars::generate::SchemaSettings::draft07().with(|s| s.inline_subschemas = true);
        generator.into_generator().into_root_schema_for::<Self>().to_value()
    }

    /// Applies an object whose keys are nested or dotted. `null` leaves a setting as it is, and so does a wrong
    /// value: the error names each.
    pub fn merge(&mut self, overlay: &Value) -> Result<()> {
        let outcomes = leaves(overlay).into_iter().map(|(key, value)| self.set(&key, value.clone()));
        let problems: Vec<String> = outcomes.filter_map(Result::err).map(|problem| problem.to_string()).collect();
        if problems.is_empty() { Ok(()) } else { Err(Error::Setting(problems.join(". "))) }
    }

    /// A copy with each `KEY=VALUE` applied.
    pub fn assigned(&self, assignments: &[String]) -> Result<Self> {
        let mut settings = self.clone();
        assignments.iter().try_for_each(|assignment| settings.assign(assignment)).map(|()| settings)
    }

    /// Whether a model that was loaded under these settings can serve `other`.
    pub(crate) fn loads_alike(&self, other: &Self) -> bool {
        let loaded = |s: &Self| {
            (s.model.clone(), s.weights.clone(), s.precision, s.device, s.threads, s.prompt_tokens, s.offline)
        };
        loaded(self) == loaded(other)
    }

    /// Applies `KEY=VALUE`. The value is JSON, or else a bare string.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let (key, text) = assignment
            .split_once('=')
            .ok_or_else(|| Error::Setting(format!("`{assignment}` is not of the form KEY=VALUE")))?;
        self.set(key.trim(), serde_json::from_str(text).unwrap_or_else(|_| text.trim().into()))
    }

    fn set(&mut self, key: &str, value: Value) -> Result<()> {
        let wrong = |why: String| Error::Setting(format!("wrong value {value} for setting `{key}`: {why}"));
        let mut all = serde_json::to_value(&*self).expect("settings are plain data");
        let keys: Vec<String> = leaves(&all).into_iter().map(|(key, _)| key).collect();
        if !keys.iter().any(|known| known == key) {
            let nearest = keys.iter().min_by_key(|known| strsim::levenshtein(known, key)).expect("there are settings");
            return Err(Error::Setting(format!("unknown setting `{key}`; the nearest is `{nearest}`")));
        }
        let schema = Self::schema();
        let rule = key.split('.').fold(&schema, |rule, part| &rule["properties"][part]);
        if let (Some(low), Some(high)) = (rule["minimum"].as_f64(), rule["maximum"].as_f64())
            && !value.as_f64().is_some_and(|number| (low..=high).contains(&number))
        {
            return Err(wrong(format!("expected a number from {low} to {high}")));
        }
        *key.split('.').fold(&mut all, |slot, part| &mut slot[part]) = value.clone();
        let changed: Self = serde_json::from_value(all).map_err(|error| wrong(error.to_string()))?;
        super::model_name::ModelName::parse(&changed.model).map_err(|error| wrong(error.to_string()))?;
        if !changed.weights.is_empty() && !is_absolute_folder(&changed.weights) {
            return Err(wrong("expected the absolute path of a folder".into()));
        }
        let pairs = std::path::Path::new(&changed.search.pairs);
        if !(changed.search.pairs.is_empty() || pairs.is_absolute() && pairs.is_file()) {
            return Err(wrong("expected the absolute path of a file".into()));
        }
        *self = changed;
        Ok(())
    }

    /// The number of threads that the model runs on.
    pub fn thread_count(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)),
            threads => threads,
        }
    }

    /// How many copies of the model work side by side on a long job. One keeps a GPU busy.
    pub(crate) fn copies(&self) -> usize {
        if self.device.is_gpu() { 1 } else { self.thread_count() }
    }

    /// Whether downloads are forbidden, by the setting or by `HF_HUB_OFFLINE`.
    pub fn is_offline(&self) -> bool {
        self.offline || is_switched_on("HF_HUB_OFFLINE")
    }
}

/// Whether an environment variable says yes, in one of the ways that the hub's clients take.
pub(crate) fn is_switched_on(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

/// A relative path is never a setting's value: it would name a folder of whatever repository is open.
pub(crate) fn is_absolute_folder(path: &str) -> bool {
    let path = std::path::Path::new(path);
    path.is_absolute() && path.is_dir()
}

/// The dotted key and the value of everything in `value` that is not an object or null.
fn leaves(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| {
                let join = move |rest: String| if rest.is_empty() { name.clone() } else { format!("{name}.{rest}") };
                leaves(field).into_iter().map(move |(rest, leaf)| (join(rest), leaf))
            })
            .collect(),
        leaf => vec![(String::new(), leaf)],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn nested_and_dotted_keys_set_the_same_fields() {
        let mut settings = Settings::default();
        settings.merge(&json!({"adapt": {"steps": 3}, "memory.enabled": false, "threads": null})).unwrap();
        settings.assign("adapt.selection=vocab").unwrap();
        assert_eq!(settings.adapt, Adapt { steps: 3, selection: Selection::Vocab, ..Adapt::default() });
        assert!(!settings.memory.enabled);
    }

    #[test]
    fn a_wrong_assignment_is_named_and_changes_nothing() {
        for (assignment, named) in [
            ("adapt.step=3", "the nearest is `adapt.steps`"),
            ("budget_ms=fast", "`budget_ms`: expected a number from 5 to 60000"),
            ("min_confidence=1.5", "from 0 to 1"),
            ("threads=1.5", "`threads`"),
            ("device=tpu", "one of `auto`, `cpu`, `webgpu`, `cuda`"),
            ("model=./folder", "`model`"),
            ("weights=.", "absolute path"),
            ("budget_ms", "KEY=VALUE"),
        ] {
            let mut settings = Settings::default();
            let message = settings.assign(assignment).unwrap_err().to_string();
            assert!(message.contains(named), "{message}");
            assert_eq!(settings, Settings::default());
        }
    }
}
