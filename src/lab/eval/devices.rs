//! Compares a GPU with the CPU of the same machine.

use serde::Serialize;

use super::{Contender, Figures, Plan, Row};
use crate::base::{Device, Error, Report, Result, Settings};
use crate::completion::LoadedModel;
use crate::completion::device_check::{Agreement, DeviceCheck};

/// One device's figures.
#[derive(Debug, Clone, Serialize)]
pub struct DeviceRow {
    pub device: Device,
    /// On holes, if there were any. Each is timed from its edit to its answer.
    pub lines: Option<Figures>,
    /// Four passes of the model, as a line takes.
    pub passes_ms: f64,
    /// `adapt.steps` gradient steps, with the windows encoded.
    pub steps_ms: f64,
}

/// The results of `eval devices`.
#[derive(Debug, Clone, Serialize)]
pub struct DevicesReport {
    pub rows: [DeviceRow; 2],
    /// How far the GPU's log-probabilities are from the CPU's.
    pub agreement: [Agreement; 3],
}

/// Puts a check, and the holes of `plan` if there is one, to the CPU and to the GPU that `settings` name.
pub fn devices(plan: Option<&Plan>, settings: &Settings, report: Report) -> Result<DevicesReport> {
    if !settings.device.is_gpu() {
        return Err(Error::Setting("name the GPU to compare: --set device=webgpu, or --set device=cuda".into()));
    }
    // The GPU comes first, because a process keeps the runtime that it first loads.
    let [gpu, cpu] = [settings.device, Device::Cpu].map(|device| {
        move || -> Result<(DeviceCheck, DeviceRow)> {
            let settings = Settings { device, ..settings.clone() };
            let check = DeviceCheck::run(&mut LoadedModel::load(&settings, report)?.model, &settings.adapt);
            let check = check.map_err(|error| error.on(device))?;
            let row = [Row { name: device.to_string(), contender: Contender::Engine(settings.into()) }];
            let lines = plan.map(|plan| super::holes(plan, &row, report)).transpose()?;
            let lines = lines.map(|mut report| report.rows.swap_remove(0).figures);
            Ok((check.clone(), DeviceRow { device, lines, passes_ms: check.passes_ms, steps_ms: check.steps_ms }))
        }
    });
    let (gpu, cpu) = (gpu()?, cpu()?);
    Ok(DevicesReport { agreement: gpu.0.against(&cpu.0), rows: [cpu.1, gpu.1] })
}

impl std::fmt::Display for DevicesReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "device  lines right, %  median line, ms  p95, ms  four passes, ms  the steps, ms")?;
        for DeviceRow { device, lines, passes_ms, steps_ms } in &self.rows {
            let cell = |pick: fn(&Figures) -> Option<f64>| {
                lines.as_ref().and_then(pick).map_or("-".into(), |value| format!("{value:.1}"))
            };
            let right = cell(|lines| Some(lines.exact_percent?.value));
            let (median, high) = (cell(|lines| lines.latency.p50_ms), cell(|lines| lines.latency.p95_ms));
            let device = device.to_string();
            writeln!(f, "{device:6}  {right:>14}  {median:>15}  {high:>7}  {passes_ms:>15.1}  {steps_ms:>13.1}")?;
        }
        writeln!(f, "\n{:17}  mean and largest difference, nats", "")?;
        self.agreement
            .iter()
            .try_for_each(|part| writeln!(f, "{:17}  {:.5}  {:.5}", part.part, part.mean, part.largest))
    }
}
