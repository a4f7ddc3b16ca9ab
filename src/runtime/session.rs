//! Runs graphs, with inputs and results that can stay on the device.

use std::fmt::Debug;
use std::sync::Arc;

use nalgebra::DMatrix;
use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, RunOptions, SharedSessionInner};
use ort::value::{DynValue, PrimitiveTensorElementType, Tensor};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::base::{Device, Error, Result};

impl<R> From<ort::Error<R>> for Error {
    fn from(error: ort::Error<R>) -> Self {
        Self::Runtime(error.to_string().replace('\n', " "))
    }
}

/// A graph that is ready to run.
pub(crate) struct Session {
    inner: ort::session::Session,
    device: Device,
}

/// The inputs of a [`Session`], which stay as they are from one run to the next.
pub(crate) struct Binding {
    inner: IoBinding,
    /// The buffers that are bound, and the session: each must outlive `inner`.
    bound: FxHashMap<String, Buffer>,
    _session: Arc<SharedSessionInner>,
}

/// A tensor, in our memory or on the device. Only the first kind can be read. It never changes, so clones share it.
#[derive(Clone)]
pub(crate) struct Buffer {
    value: Arc<DynValue>,
    /// The session that made it. To free a GPU's buffer after its session would crash the process.
    _maker: Option<Arc<SharedSessionInner>>,
}

impl Buffer {
    /// A matrix, read by columns: a graph sees one of `r × c` as `c × r`.
    pub fn of(matrix: &DMatrix<f32>) -> Result<Self> {
        let tensor = Tensor::from_array(([matrix.ncols(), matrix.nrows()], matrix.as_slice().to_vec()))?;
        Ok(Self { value: tensor.into_dyn().into(), _maker: None })
    }

    /// The reverse of [`Self::of`].
    pub(super) fn matrix(&self) -> DMatrix<f32> {
        let (shape, values) = self.value.try_extract_tensor().expect("every output is a tensor of floats");
        DMatrix::from_column_slice(shape[1] as usize, shape[0] as usize, values)
    }

    pub fn floats(&self) -> &[f32] {
        self.value.try_extract_tensor().expect("every output is a tensor of floats").1
    }
}

impl Binding {
    pub fn set<T>(&mut self, name: &str, shape: &[usize], data: Vec<T>) -> Result<()>
    where
        T: PrimitiveTensorElementType + Debug + Clone + 'static,
    {
        Ok(self.inner.bind_input(name, &Tensor::from_array((shape.to_vec(), data))?)?)
    }

    /// Feeds a result back as an input.
    pub fn bind(&mut self, name: &str, buffer: &Buffer) -> Result<()> {
        self.inner.bind_input(name, &*buffer.value)?;
        self.bound.insert(name.into(), buffer.clone());
        Ok(())
    }
}

impl Session {
    pub(super) fn new(inner: ort::session::Session, device: Device) -> Self {
        Self { inner, device }
    }

    pub fn binding(&self) -> Result<Binding> {
        Ok(Binding { inner: self.inner.create_binding()?, bound: FxHashMap::default(), _session: self.inner.inner() })
    }

    /// Makes one buffer both an input and an output, so that runs update it in place. Only for the CPU: a GPU
    /// would work on a copy, and give wrong results from the second run on.
    pub fn share(&self, binding: &mut Binding, input: &str, output: &str, shape: &[usize]) -> Result<()> {
        assert!(!self.device.is_gpu());
        let buffer = Tensor::<f32>::new(self.inner.allocator(), shape.to_vec())?;
        binding.inner.bind_input(input, &buffer)?;
        Ok(binding.inner.bind_output(output, buffer)?)
    }

    /// Runs the graph, and brings `outputs` to our memory.
    pub fn run<const N: usize>(
        &mut self,
        binding: &mut Binding,
        outputs: [&str; N],
        interrupt: &Interrupt,
    ) -> Result<[Buffer; N]> {
        let mut results = self.run_all(binding, &outputs, &[], interrupt)?.into_iter();
        Ok(std::array::from_fn(|_| results.next().expect("one result for each name")))
    }

    /// The results that are `fetched` to our memory, and then those that are `kept` on the device.
    pub fn run_all(
        &mut self,
        binding: &mut Binding,
        fetched: &[&str],
        kept: &[&str],
        interrupt: &Interrupt,
    ) -> Result<Vec<Buffer>> {
        let gpu = |kind| MemoryInfo::new(kind, 0, AllocatorType::Device, MemoryType::Default);
        let host = self.inner.allocator().memory_info();
        let device = match self.device {
            Device::Webgpu => gpu(AllocationDevice::WEBGPU_BUFFER)?,
            Device::Cuda => gpu(AllocationDevice::CUDA)?,
            Device::Auto | Device::Cpu => host.to_owned(),
        };
        fetched.iter().try_for_each(|name| binding.inner.bind_output_to_device(*name, host))?;
        kept.iter().try_for_each(|name| binding.inner.bind_output_to_device(*name, &device))?;
        let (options, maker) = (interrupt.watch()?, Some(self.inner.inner()));
        match self.inner.run_binding_with_options(&binding.inner, &options) {
            Ok(mut results) => {
                let results = fetched.iter().chain(kept).filter_map(|name| results.remove(name));
                Ok(results.map(|value| Buffer { value: value.into(), _maker: maker.clone() }).collect())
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
