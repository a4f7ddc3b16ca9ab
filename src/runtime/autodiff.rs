//! Reverse-mode differentiation of a [`Graph`], so that a training step is an ordinary graph. It uses only operators that
//! every device has.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Attribute, Graph, Node, Value};

impl Node {
    fn int(&self, attribute: usize) -> i64 {
        let Attribute::Int(value) = self.attributes[attribute].1 else { unreachable!("{} has integers", self.op) };
        value
    }
}

impl Graph {
    /// Adds the nodes that compute the gradient of the scalar `loss` for each of `weights`.
    ///
    /// A value that depends on a weight must be broadcast with `Expand`, never by an arithmetic operator.
    pub fn gradients(&self, loss: Value, weights: &[Value]) -> Vec<Value> {
        let forward = self.nodes.borrow().clone();
        let mut live: FxHashSet<Value> = weights.iter().copied().collect();
        for node in forward.iter().filter(|node| node.op != "Shape") {
            if node.inputs.iter().any(|input| live.contains(input)) {
                live.extend(&node.outputs);
            }
        }
        let mut gradients = FxHashMap::from_iter([(loss, self.filled(loss, 1.0))]);
        // A weight that many steps multiply by gets one large product, and not a sum of many small ones.
        let mut factors: FxHashMap<Value, (Vec<Value>, Vec<Value>)> = FxHashMap::default();
        for node in forward.iter().rev() {
            let Some(&upstream) = gradients.get(&node.outputs[0]) else { continue };
            let inputs = node.inputs.iter().copied().enumerate().filter(|(_, input)| live.contains(input));
            let parts: Vec<(Value, Value)> = match (node.op, node.shortcut) {
                (_, Some((input, gradient))) => vec![(input, self.mul(gradient, upstream))],
                ("Split", _) => {
                    let parts: Vec<Value> = node.outputs.iter().map(|output| gradients[output]).collect();
                    inputs.map(|(_, input)| (input, self.concat(&parts, node.int(0)))).collect()
                }
                ("Concat", _) => {
                    let parts = self.split(upstream, node.int(0), node.inputs.len());
                    inputs.map(|(place, input)| (input, parts[place])).collect()
                }
                _ => inputs
                    .filter_map(|(place, input)| {
                        if (node.op, place) == ("Gemm", 1) && node.int(0) < node.int(1) && weights.contains(&input) {
                            let (left, right) = factors.entry(input).or_default();
                            left.push(upstream);
                            right.push(node.inputs[0]);
                            return None;
                        }
                        Some((input, self.backward(node, place, upstream)))
                    })
                    .collect(),
            };
            for (input, part) in parts {
                gradients.entry(input).and_modify(|sum| *sum = self.add(*sum, part)).or_insert(part);
            }
        }
        let whole = |weight: &Value| {
            let product = factors
                .get(weight)
                .map(|(left, right)| self.product(self.concat(left, 0), self.concat(right, 0), [true, false]));
            let parts = gradients.get(weight).copied().into_iter().chain(product);
            parts.reduce(|sum, part| self.add(sum, part)).expect("the loss depends on every weight")
        };
        weights.iter().map(whole).collect()
    }

    /// `−Σ targets · log softmax(logits)`, with the softmax along each row.
    pub fn cross_entropy(&self, logits: Value, targets: Value) -> Value {
        let probabilities = self.op("Softmax", &[logits]);
        let gradient = self.sub(self.mul(probabilities, self.sum(targets, 1)), targets);
        self.log_loss(self.mul(self.log_probabilities(probabilities), targets), logits, gradient)
    }

    /// `value` in the shape of `like`. Made from constants and shapes alone, it would be placed on the CPU.
    fn filled(&self, like: Value, value: f32) -> Value {
        self.add(self.scale(like, 0.0), self.scalar(value))
    }

    fn log_probabilities(&self, probabilities: Value) -> Value {
        self.op("Log", &[self.add(probabilities, self.scalar(1e-30))])
    }

    /// `−Σ terms`, whose `gradient` for `logits` is known.
    fn log_loss(&self, terms: Value, logits: Value, gradient: Value) -> Value {
        let loss = self.op("Neg", &[self.total(terms)]);
        self.nodes.borrow_mut().last_mut().expect("it was just made").shortcut = Some((logits, gradient));
        loss
    }

    /// [`Self::cross_entropy`] for one label in each row, given as a column. It makes far fewer passes over `logits`.
    pub fn surprisal(&self, logits: Value, labels: Value) -> Value {
        let probabilities = self.op("Softmax", &[logits]);
        let [picked] = self.node("GatherElements", &[probabilities, labels], &[("axis", Attribute::Int(1))]);
        let ones = self.filled(picked, -1.0);
        let gradient = self.scatter_add(probabilities, 1, labels, ones);
        self.log_loss(self.log_probabilities(picked), logits, gradient)
    }

    fn scatter_add(&self, a: Value, axis: i64, places: Value, values: Value) -> Value {
        let attributes = [("axis", Attribute::Int(axis)), ("reduction", Attribute::Text("add"))];
        self.node::<1>("ScatterElements", &[a, places, values], &attributes)[0]
    }

    /// Repeats a matrix of one row (`axis` 0) or one column (`axis` 1) to the shape of `like`.
    pub fn expand(&self, a: Value, axis: i64, like: Value) -> Value {
        // The gradient sums along the axis; it finds which one in the sum that `a` passes through unchanged.
        self.op("Expand", &[self.sum(a, axis), self.op("Shape", &[like])])
    }

    /// The gradient for the input at `place` of `node`, given the gradient `g` of its result.
    fn backward(&self, node: &Node, place: usize, g: Value) -> Value {
        let (x, y) = (&node.inputs, node.outputs[0]);
        match (node.op, place) {
            ("Add", _) | ("Sub", 0) => g,
            ("Sub", 1) => self.op("Neg", &[g]),
            ("Mul", _) => self.mul(g, x[1 - place]),
            ("Exp", 0) => self.mul(g, y),
            ("Log", 0) => self.op("Div", &[g, x[0]]),
            ("Sqrt", 0) => self.op("Div", &[self.scale(g, 0.5), y]),
            ("Reciprocal", 0) => self.op("Neg", &[self.mul(g, self.mul(y, y))]),
            ("Relu", 0) => self.mul(g, self.op("Ceil", &[self.op("Min", &[y, self.scalar(1.0)])])),
            ("Sigmoid", 0) => self.mul(g, self.sub(y, self.mul(y, y))),
            ("Tanh", 0) => self.mul(g, self.sub(self.scalar(1.0), self.mul(y, y))),
            ("Gather", 0) => {
                let rows = self.op("Expand", &[self.unsqueeze(x[1], 1), self.op("Shape", &[g])]);
                self.scatter_add(self.scale(x[0], 0.0), 0, rows, g)
            }
            ("Reshape", 0) => self.reshape(g, x[0]),
            ("ReduceSum", 0) => self.op("Expand", &[g, self.op("Shape", &[x[0]])]),
            ("Expand", 0) => {
                let sum = self.nodes.borrow().iter().find(|node| node.outputs[0] == x[0]).map(|sum| sum.inputs[1]);
                self.op("ReduceSum", &[g, sum.expect("`expand` made this node")])
            }

            ("Gemm", 2) => self.sum(g, 0),
            ("Gemm", _) => {
                let [ta, tb] = [0, 1].map(|index| node.int(index) == 1);
                match (place, ta, tb) {
                    (0, false, _) => self.product(g, x[1], [false, !tb]),
                    (0, true, _) => self.product(x[1], g, [tb, true]),
                    (_, _, false) => self.product(x[0], g, [!ta, false]),
                    (_, _, true) => self.product(g, x[0], [true, ta]),
                }
            }
            (op, _) => unreachable!("no graph differentiates input {place} of {op}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Interrupt, Runtime};

    #[test]
    fn every_rule_matches_finite_differences() {
        let g = Graph::new();
        let w = g.input::<f32>("w");
        let mut x = g.dots(g.product(w, w, [true, false]), g.product(w, w, [true, true]));
        x = g.sub(g.op("Relu", &[g.product(x, w, [false, false])]), g.op("Exp", &[w]));
        let length = g.op("Sqrt", &[g.sum(g.mul(x, x), 1)]);
        x = g.mul(x, g.expand(g.op("Reciprocal", &[length]), 1, x));
        x = g.add(x, g.expand(g.reshape(g.op("Log", &[length]), g.sum(x, 0)), 0, x));
        let loss = g.cross_entropy(x, g.constant(&[3, 3], &[1f32, 0., 0., 0., 0., 1., 0., 2., 0.]));
        let rows = g.split(g.op("Gather", &[w, g.constant(&[4], &[2i64, 0, 2, 1])]), 0, 2);
        let first = g.op("Tanh", &[g.affine(rows[0], w, g.sum(x, 0))]);
        let second = g.op("Sigmoid", &[g.dots(g.mul(first, rows[1]), w)]);
        let labelled = g.surprisal(g.concat(&[first, second], 0), g.constant(&[4, 1], &[0i64, 2, 1, 1]));
        let loss = g.add(loss, g.scale(labelled, 0.7));
        g.output("gradient", g.gradients(loss, &[w])[0]);
        g.output("loss", loss);

        let mut session = Runtime::for_tests().session(g).unwrap();
        let mut binding = session.binding().unwrap();
        let mut run = |w: &[f32]| {
            binding.set("w", &[3, 3], w.to_vec()).unwrap();
            let [loss, gradient] = session.run(&mut binding, ["loss", "gradient"], &Interrupt::default()).unwrap();
            (loss.floats()[0], gradient.floats().to_vec())
        };
        let w = [0.3, -0.8, 0.5, 0.9, 0.2, -0.4, -0.6, 0.7, 0.1];
        for (index, exact) in run(&w).1.into_iter().enumerate() {
            let [above, below] = [1e-3, -1e-3].map(|step| {
                let mut moved = w;
                moved[index] += step;
                run(&moved).0
            });
            assert!(((above - below) / 2e-3 - exact).abs() < 3e-3, "weight {index}");
        }
    }
}
