//! A small builder of ONNX graphs.

use std::cell::RefCell;
use std::io::{self, Write};

use bytemuck::Pod;
use prost::Message;

use super::proto;

/// The domain of ONNX Runtime's own operators, written before their names as `com.microsoft.Name`.
const CONTRIB: &str = "com.microsoft";

/// A type that tensors can hold.
pub(crate) trait Element: Pod {
    /// Its number in `TensorProto.DataType`.
    const CODE: i32;
}

macro_rules! elements {
    ($($type:ty = $code:literal),*) => { $(impl Element for $type { const CODE: i32 = $code; })* };
}
elements!(f32 = 1, u8 = 2, i8 = 3, i32 = 6, i64 = 7);

/// A tensor in a [`Graph`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value(usize);

impl Value {
    /// An optional input that is left out.
    pub const ABSENT: Self = Self(0);
}

/// The value of an operator's attribute.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Attribute {
    Int(i64),
    Float(f32),
    Text(&'static str),
    Ints(&'static [i64]),
}

#[derive(Clone)]
pub(super) struct Node {
    pub op: &'static str,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    pub attributes: Vec<(&'static str, Attribute)>,
    /// For a scalar result: an earlier value, and the gradient for it. The nodes in between are not differentiated.
    pub shortcut: Option<(Value, Value)>,
}

/// A graph under construction. Methods take `&self`, so that expressions nest.
pub(crate) struct Graph {
    names: RefCell<Vec<String>>,
    pub(super) nodes: RefCell<Vec<Node>>,
    body: RefCell<proto::Graph>,
}

impl Graph {
    pub fn new() -> Self {
        let body = proto::Graph { name: "attune".into(), ..Default::default() };
        Self { names: RefCell::new(vec![String::new()]), nodes: RefCell::default(), body: RefCell::new(body) }
    }

    fn fresh(&self, name: Option<&str>) -> Value {
        let mut names = self.names.borrow_mut();
        let index = names.len();
        names.push(name.map_or_else(|| format!("_{index}"), str::to_owned));
        Value(index)
    }

    fn name(&self, value: Value) -> String {
        self.names.borrow()[value.0].clone()
    }

    /// An input of any shape.
    pub fn input<T: Element>(&self, name: &str) -> Value {
        self.body.borrow_mut().inputs.push(port::<T>(name));
        self.fresh(Some(name))
    }

    /// Makes an operator's `f32` result an output.
    pub fn output(&self, name: &str, value: Value) {
        self.names.borrow_mut()[value.0] = name.to_owned();
        self.body.borrow_mut().outputs.push(port::<f32>(name));
    }

    pub fn constant<T: Element>(&self, shape: &[usize], data: &[T]) -> Value {
        let value = self.fresh(None);
        self.body.borrow_mut().constants.push(proto::Tensor {
            shape: shape.iter().map(|&size| size as i64).collect(),
            element: T::CODE,
            name: self.name(value),
            bytes: bytemuck::cast_slice(data).to_vec(),
            ..Default::default()
        });
        value
    }

    /// A matrix, read by columns: one of `r × c` is `c × r` here.
    pub fn matrix(&self, matrix: &nalgebra::DMatrix<f32>) -> Value {
        self.constant(&[matrix.ncols(), matrix.nrows()], matrix.as_slice())
    }

    pub fn scalar(&self, value: f32) -> Value {
        self.constant(&[], &[value])
    }

    /// An operator with attributes and `N` results.
    pub fn node<const N: usize>(
        &self,
        op: &'static str,
        inputs: &[Value],
        attributes: &[(&'static str, Attribute)],
    ) -> [Value; N] {
        let outputs = std::array::from_fn(|_| self.fresh(None));
        self.push(op, inputs, &outputs, attributes);
        outputs
    }

    fn push(&self, op: &'static str, inputs: &[Value], outputs: &[Value], attributes: &[(&'static str, Attribute)]) {
        let (inputs, outputs, attributes) = (inputs.to_vec(), outputs.to_vec(), attributes.to_vec());
        self.nodes.borrow_mut().push(Node { op, inputs, outputs, attributes, shortcut: None });
    }

    /// Tells the runtime not to compute an optional result.
    pub fn discard(&self, value: Value) {
        self.names.borrow_mut()[value.0].clear();
    }

    /// An operator with no attributes and one result.
    pub fn op(&self, op: &'static str, inputs: &[Value]) -> Value {
        self.node::<1>(op, inputs, &[])[0]
    }

    pub fn add(&self, a: Value, b: Value) -> Value {
        self.op("Add", &[a, b])
    }

    pub fn sub(&self, a: Value, b: Value) -> Value {
        self.op("Sub", &[a, b])
    }

    pub fn mul(&self, a: Value, b: Value) -> Value {
        self.op("Mul", &[a, b])
    }

    pub fn scale(&self, a: Value, factor: f32) -> Value {
        self.mul(a, self.scalar(factor))
    }

    /// `a` in the shape of `like`.
    pub fn reshape(&self, a: Value, like: Value) -> Value {
        self.op("Reshape", &[a, self.op("Shape", &[like])])
    }

    /// The product of two matrices, each transposed first if its flag says so.
    pub fn product(&self, a: Value, b: Value, transpose: [bool; 2]) -> Value {
        let [left, right] = transpose.map(|flag| Attribute::Int(flag.into()));
        self.node::<1>("Gemm", &[a, b], &[("transA", left), ("transB", right)])[0]
    }

    /// `a · bᵀ`: the dot product of each row of `a` with each row of `b`.
    pub fn dots(&self, a: Value, b: Value) -> Value {
        self.product(a, b, [false, true])
    }

    /// [`Self::dots`], with the row `bias` added to each row.
    pub fn affine(&self, a: Value, b: Value, bias: Value) -> Value {
        self.node::<1>("Gemm", &[a, b, bias], &[("transA", Attribute::Int(0)), ("transB", Attribute::Int(1))])[0]
    }

    /// `a` in `count` equal parts along `axis`.
    pub fn split(&self, a: Value, axis: i64, count: usize) -> Vec<Value> {
        // A shader can write to only a few buffers.
        if count > 4 && count.is_multiple_of(4) {
            return self.split(a, axis, 4).into_iter().flat_map(|part| self.split(part, axis, count / 4)).collect();
        }
        let parts: Vec<Value> = (0..count).map(|_| self.fresh(None)).collect();
        let attributes = [("axis", Attribute::Int(axis)), ("num_outputs", Attribute::Int(count as i64))];
        self.push("Split", &[a], &parts, &attributes);
        parts
    }

    /// `parts` of one shape, joined along `axis`.
    pub fn concat(&self, parts: &[Value], axis: i64) -> Value {
        match parts {
            [whole] => *whole,
            _ => self.node::<1>("Concat", parts, &[("axis", Attribute::Int(axis))])[0],
        }
    }

    /// A list of integers, as operators take shapes, axes and bounds.
    pub fn ints(&self, values: &[i64]) -> Value {
        self.constant(&[values.len()], values)
    }

    /// The part of `a` from `start` to `end` along `axis`.
    pub fn slice(&self, a: Value, axis: i64, start: Value, end: Value) -> Value {
        self.op("Slice", &[a, start, end, self.ints(&[axis])])
    }

    /// `a` with its axes in a new `order`.
    pub fn transpose(&self, a: Value, order: &'static [i64]) -> Value {
        self.node::<1>("Transpose", &[a], &[("perm", Attribute::Ints(order))])[0]
    }

    /// `a` with a new axis of size 1.
    pub fn unsqueeze(&self, a: Value, axis: i64) -> Value {
        self.op("Unsqueeze", &[a, self.ints(&[axis])])
    }

    /// The sum along `axis`, which is kept with size 1.
    pub fn sum(&self, a: Value, axis: i64) -> Value {
        self.op("ReduceSum", &[a, self.ints(&[axis])])
    }

    /// The sum of a whole matrix.
    pub fn total(&self, a: Value) -> Value {
        self.sum(self.sum(a, 1), 0)
    }

    /// Moves the large constants made so far to `file`, named `location`, which holds `written` bytes.
    pub fn spill(&self, file: &mut dyn Write, location: &str, written: &mut usize) -> io::Result<()> {
        for tensor in self.body.borrow_mut().constants.iter_mut().filter(|tensor| tensor.bytes.len() >= 1 << 16) {
            let mut bytes = std::mem::take(&mut tensor.bytes);
            let place = [
                ("location", location.to_owned()),
                ("offset", written.to_string()),
                ("length", bytes.len().to_string()),
            ];
            tensor.external = place.map(|(key, value)| proto::Entry { key: key.into(), value }).into();
            tensor.location = 1;
            // The runtime maps each tensor into memory, from a page boundary.
            bytes.resize(bytes.len().next_multiple_of(1 << 12), 0);
            file.write_all(&bytes)?;
            *written += bytes.len();
        }
        Ok(())
    }

    /// The graph as an ONNX file, without the nodes that no output needs.
    pub fn encode(self) -> Vec<u8> {
        let mut body = self.body.take();
        let mut needed: std::collections::HashSet<String> = body.outputs.iter().map(|port| port.name.clone()).collect();
        for node in self.nodes.take().into_iter().rev() {
            let names = |values: &[Value]| values.iter().map(|&value| self.name(value)).collect::<Vec<_>>();
            let (inputs, outputs) = (names(&node.inputs), names(&node.outputs));
            if outputs.iter().any(|name| needed.contains(name)) {
                needed.extend(inputs.iter().cloned());
                let (domain, op) = node.op.rsplit_once('.').unwrap_or(("", node.op));
                let attributes = node.attributes.iter().map(|&(name, value)| attribute(name, value)).collect();
                body.nodes.push(proto::Node { inputs, outputs, op: op.into(), attributes, domain: domain.into() });
            }
        }
        body.nodes.reverse();
        body.constants.retain(|tensor| needed.contains(&tensor.name));
        let opsets = [("", 21), (CONTRIB, 1)].map(|(domain, version)| proto::Opset { domain: domain.into(), version });
        proto::Model { ir_version: 10, graph: Some(body), opsets: opsets.into() }.encode_to_vec()
    }
}

fn port<T: Element>(name: &str) -> proto::ValueInfo {
    let tensor = Some(proto::TensorType { element: T::CODE });
    proto::ValueInfo { name: name.into(), kind: Some(proto::Type { tensor }) }
}

fn attribute(name: &str, value: Attribute) -> proto::Attribute {
    let named = proto::Attribute { name: name.into(), ..Default::default() };
    match value {
        Attribute::Float(float) => proto::Attribute { kind: 1, float: Some(float), ..named },
        Attribute::Int(int) => proto::Attribute { kind: 2, int: Some(int), ..named },
        Attribute::Ints(ints) => proto::Attribute { kind: 7, ints: ints.into(), ..named },
        Attribute::Text(text) => proto::Attribute { kind: 3, text: Some(text.into()), ..named },
    }
}
