//! Makes a model ready for use: on the best device, and with the weights that are fitted to it.

use super::calibration;
use super::device_check::DeviceCheck;
use crate::base::{Device, Error, Report, Result, Settings, cache};
use crate::completion::evidence::feature_names;
use crate::model::{FittedWeights, Model, Source};

/// The most, in nats, by which a GPU's log-probabilities may differ from the CPU's on average. The two round
/// their weights differently, which costs up to 0.3; a broken kernel costs several.
const TOLERANCE: f32 = 0.8;

/// A loaded model with all that goes with it.
pub struct LoadedModel {
    pub(crate) model: Model,
    pub(crate) fitted: FittedWeights,
    /// Why `auto` did not take each GPU that it tried.
    pub passed_over: Vec<String>,
}

/// Why a GPU that made `check` is no better than the CPU, which made `baseline`.
fn objection(check: &DeviceCheck, baseline: &DeviceCheck) -> Option<String> {
    let off = check.against(baseline).iter().map(|part| part.mean).max_by(f32::total_cmp).unwrap_or(0.0);
    if off.is_nan() || off > TOLERANCE {
        return Some(format!("its results differ from the CPU's by {off:.2} nats a token"));
    }
    let (theirs, ours) = (check.passes_ms, baseline.passes_ms);
    (theirs >= ours).then(|| format!("it took {theirs:.0} ms where the CPU took {ours:.0} ms"))
}

/// The first of `candidates` that agrees with `model`, which is on the CPU, and is faster; or else `model`.
fn choose(
    mut model: Model,
    candidates: &[Device],
    settings: &Settings,
    report: Report,
) -> Result<(Model, Vec<String>)> {
    let (mut passed_over, mut baseline) = (Vec::new(), None);
    for &device in candidates {
        let tried = Model::load(&Settings { device, ..settings.clone() }, report)
            .and_then(|mut rival| Ok((DeviceCheck::short(&mut rival)?, rival)));
        let why = match tried {
            Ok((check, rival)) => {
                let measured = baseline.take().map_or_else(|| DeviceCheck::short(&mut model), Ok)?;
                match objection(&check, baseline.insert(measured)) {
                    Some(why) => why,
                    None => return Ok((rival, passed_over)),
                }
            }
            Err(Error::Device { cause, .. }) => cause,
            Err(Error::Fetch { .. }) if settings.offline => {
                "its provider is not there; `attune setup` fetches it".into()
            }
            Err(error) => error.to_string(),
        };
        passed_over.push(format!("{device}: {why}"));
    }
    Ok((model, passed_over))
}

/// The weights for `model`, fitted now if we ship none and none are cached.
fn fitted(model: &Model, settings: &Settings, report: Report) -> Result<FittedWeights> {
    let manifest = match Source::find(&settings.model)? {
        Source::Transformer(manifest) if settings.weights.is_empty() && !manifest.has_shipped_weights() => manifest,
        _ => {
            return FittedWeights::load(settings, feature_names())
                .and_then(|fitted| fitted.check(&model.head).map(|()| fitted));
        }
    };
    let folder = FittedWeights::folder(&manifest)?;
    let cached =
        || FittedWeights::read(&folder, feature_names()).and_then(|fitted| fitted.check(&model.head).map(|()| fitted));
    cached().or_else(|_| {
        let _lock = cache::lock_reporting(&folder, report)?;
        cached().or_else(|_| calibration::fit_new_model(model, settings, report)?.save(&folder).and_then(|()| cached()))
    })
}

impl LoadedModel {
    /// Loads what `settings` name. Whatever is not cached is fetched, exported and fitted first, but `auto` tries only
    /// the providers that are at hand, so that no start waits for a download that it can do without.
    pub fn load(settings: &Settings, report: Report) -> Result<Self> {
        Self::load_trying(settings, &Settings { offline: true, ..settings.clone() }, report)
    }

    /// [`Self::load`], but `auto` also fetches the WebGPU provider if the machine has a GPU.
    pub fn set_up(settings: &Settings, report: Report) -> Result<Self> {
        Self::load_trying(settings, settings, report)
    }

    fn load_trying(settings: &Settings, for_gpus: &Settings, report: Report) -> Result<Self> {
        let model = Model::load(settings, report)?;
        let candidates = if settings.device == Device::Auto { model.runtime.candidates() } else { Vec::new() };
        let (model, passed_over) = choose(model, &candidates, for_gpus, report)?;
        let device = model.device();
        let fitted =
            fitted(&model, &Settings { device, ..settings.clone() }, report).map_err(|error| error.on(device))?;
        Ok(Self { model, fitted, passed_over })
    }

    /// Where the model runs. Never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.model.device()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_must_agree_and_be_faster_and_one_that_fails_is_passed_over() {
        let settings = Settings { threads: 1, offline: true, ..Settings::default() };
        let mut model = Model::load(&Settings { offline: false, ..settings.clone() }, &|_| ()).unwrap();
        let baseline = DeviceCheck { passes_ms: 50.0, ..DeviceCheck::short(&mut model).unwrap() };
        let mut exact = Model::load(&settings.assigned(&["precision=f32".into()]).unwrap(), &|_| ()).unwrap();
        let mut rival = DeviceCheck { passes_ms: 10.0, ..DeviceCheck::short(&mut exact).unwrap() };
        assert_eq!(objection(&rival, &baseline), None);
        assert!(objection(&DeviceCheck { passes_ms: 60.0, ..rival.clone() }, &baseline).unwrap().contains("60 ms"));
        rival.log_probs[1].rotate_left(1);
        assert!(objection(&rival, &baseline).unwrap().contains("differ"));
        rival.log_probs[1].fill(f32::NAN);
        assert!(objection(&rival, &baseline).unwrap().contains("differ"));

        let (model, passed_over) = choose(model, &[Device::Cuda], &settings, &|_| ()).unwrap();
        assert!(model.device() == Device::Cpu && passed_over[0].starts_with("cuda: "), "{passed_over:?}");
    }
}
