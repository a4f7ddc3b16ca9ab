//! Loads ONNX Runtime, and places graphs on a device.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nalgebra::DMatrix;
use ort::AsPointer;
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::memory::DeviceType;
use ort::session::builder::SessionBuilder;
use parking_lot::Mutex;

use super::graph::Graph;
use super::library::{self, Package};
use super::{Buffer, Interrupt, Session};
use crate::base::{Device, Error, Report, Result, Settings};

const WEBGPU: &str = "WebGpuExecutionProvider";

struct Loaded {
    environment: Environment,
    library: PathBuf,
    has_webgpu: bool,
}

/// A process has one environment.
static LOADED: Mutex<Option<Loaded>> = Mutex::new(None);

/// A loaded ONNX Runtime, and the device that its graphs run on.
#[derive(Clone)]
pub struct Runtime {
    environment: Environment,
    threads: usize,
    device: Device,
    /// On a GPU, a graph that only passes its input on, and so moves it to or from the device.
    courier: Option<Arc<Mutex<Session>>>,
}

impl Runtime {
    /// Turns the runtime's telemetry off through the environment, which is the only switch that it reads as it loads.
    ///
    /// The engine calls this too, and it then changes nothing. A program with threads of its own should call
    /// it first in `main`, or be started with `ORT_DISABLE_TELEMETRY=1`.
    pub fn disable_telemetry() {
        if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none_or(|value| value != "1") {
            // SAFETY: Rust's own readers of the environment share a lock with this call. Native readers do not,
            // which is why programs are asked to call this before they start threads.
            unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
        }
    }

    /// Loads the shared library, once in a process. Graphs will run on the CPU, on `threads` threads.
    pub(crate) fn load(library: &Path, threads: usize) -> Result<Self> {
        let mut loaded = LOADED.lock();
        if loaded.is_none() {
            Self::disable_telemetry();
            let builder = ort::init_from(library).map_err(|error| Error::Runtime(error.to_string()))?;
            let environment = builder.with_name("attune").with_telemetry(false).build()?;
            environment.set_log_level(LogLevel::Fatal);
            *loaded = Some(Loaded { environment, library: library.to_owned(), has_webgpu: false });
        }
        let environment = loaded.as_ref().expect("it was just set").environment.clone();
        Ok(Self { environment, threads, device: Device::Cpu, courier: None })
    }

    /// The library that `settings` call for, fetched if need be. CUDA has a build of its own, which `auto` takes only
    /// once it has been fetched.
    pub(crate) fn library(settings: &Settings, report: Report) -> Result<PathBuf> {
        let cuda = |offline| Package::of(Device::Cuda).ensure(offline, report);
        match (library::named()?, settings.device) {
            (None, Device::Cuda) => cuda(settings.is_offline()),
            (None, Device::Auto) => cuda(true).or_else(|_| library::ensure(settings.is_offline(), report)),
            _ => library::ensure(settings.is_offline(), report),
        }
    }

    /// The runtime on the CPU, whatever device the settings name.
    pub(crate) fn cpu(settings: &Settings, report: Report) -> Result<Self> {
        Self::load(&Self::library(settings, report)?, settings.thread_count())
    }

    /// The runtime on the device that the settings name. For `auto` that is the CPU.
    pub(crate) fn ensure(settings: &Settings, report: Report) -> Result<Self> {
        let (cpu, device) = (Self::cpu(settings, report)?, settings.device);
        if !device.is_gpu() {
            return Ok(cpu);
        }
        let mut runtime = Self { device, ..cpu };
        let courier = runtime.register(settings, report).and_then(|()| {
            let g = Graph::new();
            g.output("out", g.op("Identity", &[g.input::<f32>("in")]));
            runtime.session(g)
        });
        runtime.courier = Some(Arc::new(Mutex::new(courier.map_err(|error| error.on(device))?)));
        Ok(runtime)
    }

    /// Whether the loaded library has the CUDA provider beside it.
    fn has_cuda() -> bool {
        let name =
            format!("{}onnxruntime_providers_cuda{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
        LOADED.lock().as_ref().is_some_and(|loaded| loaded.library.with_file_name(name).exists())
    }

    fn register(&self, settings: &Settings, report: Report) -> Result<()> {
        if self.device == Device::Cuda {
            let lacking = "the library in use was built without CUDA; restart attune, with ORT_DYLIB_PATH unset";
            return if Self::has_cuda() { Ok(()) } else { Err(Error::Runtime(lacking.into())) };
        }
        let fetch = || Package::of(Device::Webgpu).ensure(settings.is_offline(), report);
        let provider = library::beside("onnxruntime_providers_webgpu").map_or_else(fetch, Ok)?;
        if let Some(loaded) = LOADED.lock().as_mut().filter(|loaded| !loaded.has_webgpu) {
            self.environment.register_ep_library("webgpu", provider)?;
            loaded.has_webgpu = true;
        }
        Ok(())
    }

    /// The devices that are worth a check, the likeliest to be fastest first. None if the machine has no real GPU.
    pub(crate) fn candidates(&self) -> Vec<Device> {
        let (api, environment, mut count) = (ort::api(), self.environment.ptr(), 0);
        // SAFETY: the environment is alive and owns the devices, and the list has room for as many as it has counted.
        let has_gpu = unsafe {
            let counted = ort::Error::result_from_status((api.GetNumHardwareDevices)(environment, &mut count));
            let mut devices = vec![std::ptr::null(); count];
            counted.is_ok()
                && ort::Error::result_from_status((api.GetHardwareDevices)(environment, devices.as_mut_ptr(), count))
                    .is_ok()
                && devices.into_iter().any(|device| {
                    (api.HardwareDevice_Type)(device) == ort::sys::OrtHardwareDeviceType::OrtHardwareDeviceType_GPU
                })
        };
        let offered = [(Device::Cuda, Self::has_cuda()), (Device::Webgpu, true)];
        offered.into_iter().filter_map(|(device, there)| (has_gpu && there).then_some(device)).collect()
    }

    /// Where its graphs run. Never [`Device::Auto`].
    pub(crate) fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn with_threads(&self, threads: usize) -> Self {
        Self { threads, ..self.clone() }
    }

    #[cfg(test)]
    pub(crate) fn for_tests() -> Self {
        Self::load(&library::ensure(false, &|_| ()).unwrap(), 1).unwrap()
    }

    fn builder(&self) -> Result<SessionBuilder> {
        let builder = ort::session::Session::builder(&self.environment)?
            .with_intra_threads(if self.device.is_gpu() { 1 } else { self.threads })?
            .with_log_level(LogLevel::Fatal)?
            .with_memory_pattern(false)?
            .with_flush_to_zero()?
            // Threads spin between operators, and sleep as soon as a run ends.
            .with_config_entry("session.force_spinning_stop", "1")?;
        match self.device {
            Device::Auto | Device::Cpu => Ok(builder),
            // This provider computes shapes on the CPU, so it cannot be forbidden the CPU altogether.
            Device::Cuda => {
                let provider = ort::ep::CUDA::default().with_tf32(false).build().error_on_failure();
                Ok(builder.with_execution_providers([provider])?)
            }
            Device::Webgpu => {
                let adapters = self.environment.devices().filter(|device| device.ep().is_ok_and(|name| name == WEBGPU));
                let adapter = adapters.min_by_key(|device| device.hardware_device().ty() != DeviceType::GPU);
                let adapter =
                    adapter.ok_or_else(|| Error::Runtime("this machine has no GPU that WebGPU finds".into()))?;
                let options = [("enableInt64", "1"), ("powerPreference", "high-performance")];
                let options = options.map(|(key, value)| (format!("{WEBGPU}.{key}"), value.to_owned()));
                let builder = builder.with_config_entry("session.disable_cpu_ep_fallback", "1")?;
                Ok(builder.with_devices([adapter], Some(&options))?)
            }
        }
    }

    pub(crate) fn session(&self, graph: Graph) -> Result<Session> {
        Ok(Session::new(self.builder()?.commit_from_memory(&graph.encode())?, self.device))
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Session> {
        Ok(Session::new(self.builder()?.commit_from_file(path)?, self.device))
    }

    fn carry(&self, buffer: &Buffer, to_device: bool) -> Result<Buffer> {
        let Some(courier) = &self.courier else { return Ok(buffer.clone()) };
        let (mut courier, (none, out)): (_, (&[&str], &[&str])) = (courier.lock(), (&[], &["out"]));
        let (mut binding, (fetched, kept)) = (courier.binding()?, if to_device { (none, out) } else { (out, none) });
        binding.bind("in", buffer)?;
        Ok(courier.run_all(&mut binding, fetched, kept, &Interrupt::default())?.swap_remove(0))
    }

    /// Puts matrices on the device. A graph reads each by columns, so it sees one of `r × c` as `c × r`.
    pub(crate) fn upload(&self, matrices: &[DMatrix<f32>]) -> Result<Vec<Buffer>> {
        matrices.iter().map(|matrix| self.carry(&Buffer::of(matrix)?, true)).collect()
    }

    /// The reverse of [`Self::upload`].
    pub(crate) fn download(&self, buffers: &[Buffer]) -> Result<Vec<DMatrix<f32>>> {
        buffers.iter().map(|buffer| Ok(self.carry(buffer, false)?.matrix())).collect()
    }
}
