//! Loads ONNX Runtime and runs graphs on it.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use nalgebra::DMatrix;
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::builder::SessionBuilder;
use ort::session::{IoBinding, RunOptions};
use ort::value::{DynValue, PrimitiveTensorElementType, Tensor};
use parking_lot::Mutex;

use super::graph::Graph;
use crate::error::{Error, Result};
use crate::progress::Report;
use crate::settings::Settings;

impl<R> From<ort::Error<R>> for Error {
    fn from(error: ort::Error<R>) -> Self {
        Self::Runtime(error.to_string().replace('\n', " "))
    }
}

/// A process has one environment.
static ENVIRONMENT: Mutex<Option<Environment>> = Mutex::new(None);

/// A loaded ONNX Runtime.
#[derive(Clone)]
pub struct Runtime {
    environment: Environment,
    threads: usize,
}

impl Runtime {
    /// Turns the runtime's telemetry off through the environment, which is the only switch that it reads as it loads.
    ///
    /// [`Runtime::load`] calls this too, and it then changes nothing. A program with threads of its own should call
    /// it first in `main`, or be started with `ORT_DISABLE_TELEMETRY=1`.
    pub fn disable_telemetry() {
        if std::env::var_os("ORT_DISABLE_TELEMETRY").is_none_or(|value| value != "1") {
            // SAFETY: Rust's own readers of the environment share a lock with this call. Native readers do not,
            // which is why programs are asked to call this before they start threads.
            unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
        }
    }

    /// Loads the shared library, once in a process. Graphs will run on `threads` threads.
    pub fn load(library: &Path, threads: usize) -> Result<Self> {
        let mut shared = ENVIRONMENT.lock();
        if shared.is_none() {
            Self::disable_telemetry();
            let builder = ort::init_from(library).map_err(|error| Error::Runtime(error.to_string()))?;
            let environment = builder.with_name("attune").with_telemetry(false).build()?;
            environment.set_log_level(LogLevel::Fatal);
            *shared = Some(environment);
        }
        Ok(Self { environment: shared.clone().expect("it was just set"), threads })
    }

    /// [`Runtime::load`] as `settings` say, fetching the library if need be.
    pub(crate) fn ensure(settings: &Settings, report: Report) -> Result<Self> {
        Self::load(&super::library::ensure(settings.is_offline(), report)?, settings.thread_count())
    }

    pub(crate) fn with_threads(&self, threads: usize) -> Self {
        Self { threads, ..self.clone() }
    }

    #[cfg(test)]
    pub(crate) fn for_tests() -> Self {
        Self::load(&super::library::ensure(false, &|_| ()).unwrap(), 1).unwrap()
    }

    fn builder(&self) -> Result<SessionBuilder> {
        Ok(ort::session::Session::builder(&self.environment)?
            .with_intra_threads(self.threads)?
            .with_log_level(LogLevel::Fatal)?
            .with_memory_pattern(false)?
            .with_flush_to_zero()?
            // Threads spin between operators, and sleep as soon as a run ends.
            .with_config_entry("session.force_spinning_stop", "1")?)
    }

    pub(crate) fn session(&self, graph: Graph) -> Result<Session> {
        Ok(Session(self.builder()?.commit_from_memory(&graph.encode())?))
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Session> {
        Ok(Session(self.builder()?.commit_from_file(path)?))
    }
}

/// A graph that is ready to run.
pub(crate) struct Session(ort::session::Session);

/// The inputs of a [`Session`], which stay as they are from one run to the next.
pub(crate) struct Binding(IoBinding);

/// A tensor on the device. It never changes, so clones share it.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<DynValue>);

impl Buffer {
    /// A matrix, read by columns: a graph sees one of `r × c` as `c × r`.
    pub fn of(matrix: &DMatrix<f32>) -> Result<Self> {
        let tensor = Tensor::from_array(([matrix.ncols(), matrix.nrows()], matrix.as_slice().to_vec()))?;
        Ok(Self(tensor.into_dyn().into()))
    }

    pub fn all(matrices: &[DMatrix<f32>]) -> Result<Vec<Self>> {
        matrices.iter().map(Self::of).collect()
    }

    /// The reverse of [`Self::of`].
    pub fn matrix(&self) -> DMatrix<f32> {
        let (shape, values) = self.0.try_extract_tensor().expect("every output is a tensor of floats");
        DMatrix::from_column_slice(shape[1] as usize, shape[0] as usize, values)
    }

    pub fn floats(&self) -> &[f32] {
        self.0.try_extract_tensor().expect("every output is a tensor of floats").1
    }
}

impl Binding {
    pub fn set<T>(&mut self, name: &str, shape: &[usize], data: Vec<T>) -> Result<()>
    where
        T: PrimitiveTensorElementType + Debug + Clone + 'static,
    {
        Ok(self.0.bind_input(name, &Tensor::from_array((shape.to_vec(), data))?)?)
    }

    /// Feeds a result back as an input.
    pub fn bind(&mut self, name: &str, buffer: &Buffer) -> Result<()> {
        Ok(self.0.bind_input(name, &*buffer.0)?)
    }
}

impl Session {
    pub fn binding(&self) -> Result<Binding> {
        Ok(Binding(self.0.create_binding()?))
    }

    /// Makes one device buffer both an input and an output, so that runs update it in place.
    pub fn share(&self, binding: &mut Binding, input: &str, output: &str, shape: &[usize]) -> Result<()> {
        let buffer = Tensor::<f32>::new(self.0.allocator(), shape.to_vec())?;
        binding.0.bind_input(input, &buffer)?;
        Ok(binding.0.bind_output(output, buffer)?)
    }

    pub fn run<const N: usize>(
        &mut self,
        binding: &mut Binding,
        outputs: [&str; N],
        interrupt: &Interrupt,
    ) -> Result<[Buffer; N]> {
        let mut results = self.run_all(binding, &outputs, interrupt)?.into_iter();
        Ok(std::array::from_fn(|_| results.next().expect("one result for each name")))
    }

    pub fn run_all(&mut self, binding: &mut Binding, outputs: &[&str], interrupt: &Interrupt) -> Result<Vec<Buffer>> {
        for name in outputs {
            binding.0.bind_output_to_device(*name, self.0.allocator().memory_info())?;
        }
        let options = interrupt.watch()?;
        match self.0.run_binding_with_options(&binding.0, &options) {
            Ok(mut results) => {
                Ok(outputs.iter().filter_map(|name| results.remove(name)).map(|value| Buffer(value.into())).collect())
            }
            Err(error) => interrupt.check().and(Err(error.into())),
        }
    }
}

/// Stops one piece of work from another thread, even in the middle of a run. Once raised it stays raised.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<Mutex<Watch>>);

#[derive(Default)]
struct Watch {
    raised: bool,
    run: Option<Arc<RunOptions>>,
}

impl Interrupt {
    /// Stops the work.
    pub fn raise(&self) {
        let mut watch = self.0.lock();
        watch.raised = true;
        if let Some(run) = watch.run.take() {
            // If this fails, the run merely ends in its own time.
            run.terminate().ok();
        }
    }

    /// Fails with [`Error::Interrupted`] once raised.
    pub fn check(&self) -> Result<()> {
        if self.0.lock().raised { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn watch(&self) -> Result<Arc<RunOptions>> {
        let run = Arc::new(RunOptions::new()?);
        self.0.lock().run = Some(run.clone());
        self.check().map(|()| run)
    }
}
