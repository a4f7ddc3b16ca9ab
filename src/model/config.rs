//! The `config.json` of a Llama or Qwen2 checkpoint. What we cannot run is refused here, by name.

use std::f64::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::TokenId;
use crate::base::{Error, Result};

/// No prompt with its search is longer.
const POSITIONS: usize = 8192;

/// The part that shapes the graph.
#[derive(Debug, Clone, Deserialize)]
pub(super) struct Config {
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub intermediate_size: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    #[serde(default)]
    use_sliding_window: bool,
    sliding_window: Option<usize>,
    /// The token that every text starts with.
    #[serde(skip)]
    pub start: TokenId,
    #[serde(skip)]
    pub rotary: Rotary,
}

/// The rotary position embedding.
#[derive(Debug, Clone, Default)]
pub(super) struct Rotary {
    /// How far each pair of a head's channels turns from one position to the next.
    pub frequencies: Vec<f64>,
    pub amplitude: f64,
}

impl Rotary {
    /// From `rope_parameters`, or from the older `rope_scaling` and `rope_theta`.
    fn of(config: &Value, head_size: usize) -> Result<Self, String> {
        let rope = config.get("rope_parameters").unwrap_or(&config["rope_scaling"]);
        let number = |key: &str| rope[key].as_f64().or(config[key].as_f64());
        let needed = |key: &str| number(key).ok_or(format!("the rotary settings lack `{key}`"));
        if number("partial_rotary_factor").is_some_and(|share| share != 1.0) {
            return Err("`partial_rotary_factor` is not supported".into());
        }
        let (theta, pairs) = (number("rope_theta").unwrap_or(1e4), head_size / 2);
        let plain = (0..pairs).map(|pair| theta.powf(-(pair as f64) / pairs as f64));
        // Slow pairs are slowed by the factor, fast ones are kept, and those in between are a blend.
        let blend = |frequency: f64, kept: f64, factor: f64| {
            frequency * (kept.clamp(0.0, 1.0) + (1.0 - kept.clamp(0.0, 1.0)) / factor)
        };
        let trained = || needed("original_max_position_embeddings").or_else(|_| needed("max_position_embeddings"));
        let (frequencies, amplitude) = match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
            // Dynamic scaling starts only past the last position that we use.
            "default" | "dynamic" => (plain.collect(), 1.0),
            "linear" => (needed("factor").map(|factor| plain.map(|frequency| frequency / factor).collect())?, 1.0),
            "llama3" => {
                let (factor, trained) = (needed("factor")?, trained()?);
                let (low, high) = (needed("low_freq_factor")?, needed("high_freq_factor")?);
                let kept = |frequency: f64| (trained * frequency / TAU - low) / (high - low);
                (plain.map(|frequency| blend(frequency, kept(frequency), factor)).collect(), 1.0)
            }
            "yarn" if number("mscale").is_none() && rope["truncate"] != false => {
                let (factor, trained) = (needed("factor")?, trained()?);
                let pair_that_turns = |times: f64| pairs as f64 * (trained / (times * TAU)).ln() / theta.ln();
                let low = pair_that_turns(number("beta_fast").unwrap_or(32.0)).floor().max(0.0);
                let high = pair_that_turns(number("beta_slow").unwrap_or(1.0)).ceil().min(head_size as f64 - 1.0);
                let kept = |pair: usize| 1.0 - (pair as f64 - low) / (high - low).max(1e-3);
                let frequencies = plain.enumerate().map(|(pair, frequency)| blend(frequency, kept(pair), factor));
                (frequencies.collect(), number("attention_factor").unwrap_or(1.0 + 0.1 * factor.max(1.0).ln()))
            }
            other => return Err(format!("rotary scaling `{other}` with these settings is not supported")),
        };
        Ok(Self { frequencies, amplitude })
    }
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        Self::parse(&crate::base::read::read_text(&path)?)
            .map_err(|why| Error::Model(format!("{}: {why}", path.display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let json: Value = serde_json::from_str(text).map_err(|why| why.to_string())?;
        let kind = json["model_type"].as_str().unwrap_or("unnamed");
        if !["llama", "qwen2"].contains(&kind) {
            return Err(format!("the architecture `{kind}` is not supported, only `llama` and `qwen2` are"));
        }
        if let Some(method) = json.get("quantization_config").map(|how| how["quant_method"].as_str().unwrap_or("?")) {
            return Err(format!("weights quantised with `{method}` are not supported; name the original checkpoint"));
        }
        if let Some(other) = json["hidden_act"].as_str().filter(|&name| name != "silu") {
            return Err(format!("the activation `{other}` is not supported"));
        }
        let mut config = Self::deserialize(&json).map_err(|why| why.to_string())?;
        let sizes =
            [config.num_hidden_layers, config.num_attention_heads, config.key_value_heads(), config.hidden_size];
        if sizes.contains(&0) || !sizes[1].is_multiple_of(sizes[2]) || config.head_size() < 2 {
            return Err("its numbers of layers, heads and channels do not fit together".into());
        }
        let start = [&json["bos_token_id"], &json["eos_token_id"], &json["eos_token_id"][0]];
        config.start = start.into_iter().find_map(Value::as_u64).ok_or("it names no `bos_token_id`")? as TokenId;
        config.rotary = Rotary::of(&json, config.head_size())?;
        Ok(config)
    }

    /// The layers whose states, beside the last, describe a position to the adapter.
    pub fn tapped_layers(&self) -> [usize; 2] {
        [self.num_hidden_layers / 2, self.num_hidden_layers * 4 / 5]
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub fn key_value_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// The most tokens that it reads. Within a sliding window, attention is the same as without one.
    pub fn positions(&self) -> usize {
        let window = self.sliding_window.filter(|_| self.use_sliding_window);
        self.max_position_embeddings.min(window.unwrap_or(POSITIONS)).min(POSITIONS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn with(changes: Value) -> Result<Config, String> {
        let mut config: Value =
            serde_json::from_str(include_str!("../../tests/fixtures/tiny-qwen2/config.json")).unwrap();
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        config.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Config::parse(&config.to_string())
    }

    #[test]
    fn the_older_rotary_settings_mean_the_same() {
        let scaling = json!({"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512});
        let older = with(json!({"rope_parameters": null, "rope_theta": 1e6, "rope_scaling": scaling})).unwrap().rotary;
        let newer = with(json!({})).unwrap().rotary;
        assert_eq!((older.frequencies, older.amplitude), (newer.frequencies, newer.amplitude));
    }

    #[test]
    fn what_cannot_be_run_is_refused_by_name() {
        for (changes, named) in [
            (json!({"model_type": "gemma2"}), "`gemma2`"),
            (json!({"rope_parameters": {"rope_type": "longrope"}}), "`longrope`"),
            (json!({"rope_parameters": {"rope_type": "llama3"}}), "`factor`"),
            (json!({"quantization_config": {"quant_method": "awq"}}), "`awq`"),
            (json!({"hidden_act": "gelu"}), "`gelu`"),
            (json!({"num_key_value_heads": 3}), "heads"),
            (json!({"hidden_size": null}), "`hidden_size`"),
        ] {
            assert!(with(changes).unwrap_err().contains(named), "{named}");
        }
    }
}
