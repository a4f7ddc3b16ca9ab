//! Searches a tree of tokens for the likeliest line.
//!
//! A pass costs about as much as eight more tokens in it. So each pass checks the few likeliest open branches
//! together, each with as much of the memory's draft as is likely to be right.

use std::time::Instant;

use super::evidence::{Evidence, LinePrefix, Prediction};
use super::{Hypothesis, gate};
use crate::adapt::{Adapter, AdapterGraphs};
use crate::base::Result;
use crate::base::text::is_word;
use crate::memory::recall::Votes;
use crate::model::{FittedWeights, Healed, KvCache, Model, Step, TokenId};
use crate::runtime::Interrupt;

/// A token is put in a pass if it is at least this likely, next to the best branch, to save a later pass.
const WORTH_A_PLACE: f32 = 0.18;
/// A branch is followed only if it is this many times likelier than the line that it would have to beat, since it
/// has yet to pay for its own remaining tokens.
const MARGIN: f32 = 2.0;
/// When the memory is this sure that a line ends, the model is not asked.
const SURE_END: f32 = 0.97;
/// Below this probability no line is likely to be right, and rivals are not worth their time.
const HOPELESS: f32 = 0.02;
const PASS_TOKENS: usize = 20;
/// The longest completion, in tokens.
const LINE_TOKENS: usize = 48;

/// What a search is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Goal {
    /// How many whole lines are wanted.
    pub lines: usize,
    /// Text less likely than this is of no use.
    pub floor: f32,
    pub beam: usize,
    pub drafts: bool,
}

/// Where the time of a search went, in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Spent {
    /// The model, up to its first prediction.
    pub prompt_ms: f64,
    /// The model, after that.
    pub generate_ms: f64,
    /// The memory, the adapter and the gate.
    pub weigh_ms: f64,
}

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

struct Node {
    parent: usize,
    token: TokenId,
    depth: usize,
    /// Everything spelt since the prompt's last token.
    text: Vec<u8>,
    /// 0 for a draft that has not been checked, or was rejected.
    probability: f32,
    /// The probability that the text is right and that no word goes on from it.
    stop: f32,
    slot: usize,
    votes: Option<Votes>,
}

pub(crate) struct Search<'a> {
    pub model: &'a mut Model,
    pub cache: &'a mut KvCache,
    pub adapter: Option<(&'a mut Adapter, &'a mut AdapterGraphs)>,
    pub evidence: Evidence<'a>,
    pub fitted: &'a FittedWeights,
    pub goal: Goal,
    pub spent: Spent,
}

/// The tree: node 0 is the prompt's last token.
struct Tree<'a> {
    typed: &'a [u8],
    prompt: &'a Healed,
    nodes: Vec<Node>,
    /// Nodes whose probability is known and that the model has not seen.
    open: Vec<usize>,
    /// Nodes after which the line may end, with the probability that it does, best first.
    finished: Vec<(usize, f32)>,
}

impl Tree<'_> {
    fn grow(&mut self, parent: usize, token: TokenId, bytes: &[u8], probability: f32) -> usize {
        let (text, depth) = ([&self.nodes[parent].text, bytes].concat(), self.nodes[parent].depth + 1);
        let stop = if bytes.last().is_some_and(|&last| is_word(last)) { 0.0 } else { probability };
        self.nodes.push(Node { parent, token, depth, text, probability, stop, slot: 0, votes: None });
        self.nodes.len() - 1
    }

    /// What a node adds after the cursor.
    fn added(&self, node: usize) -> &[u8] {
        self.prompt.added(&self.nodes[node].text)
    }

    /// The line so far at a node, and what of it is still pending.
    fn line(&self, node: usize) -> (Vec<u8>, Vec<u8>) {
        let pending = self.prompt.pending_after(&self.nodes[node].text);
        ([self.typed, self.added(node)].concat(), pending.to_vec())
    }

    fn finish(&mut self, node: usize, probability: f32) {
        // Different tokens can spell one line.
        match self
            .finished
            .iter()
            .position(|&(other, _)| self.added(other).trim_ascii_end() == self.added(node).trim_ascii_end())
        {
            Some(same) => self.finished[same].1 += probability,
            None => self.finished.push((node, probability)),
        }
        self.finished.sort_by(|a, b| b.1.total_cmp(&a.1));
    }

    fn hypothesis(&self, leaf: usize, whole: Option<f32>) -> Hypothesis {
        let path = std::iter::successors(Some(leaf), |&node| (node > 0).then(|| self.nodes[node].parent));
        let text = self.added(leaf);
        let splits_word = |at: usize| at > 0 && at < text.len() && is_word(text[at - 1]) && is_word(text[at]);
        let cuts = path.map(|node| (self.added(node).len(), self.nodes[node].stop));
        let mut cuts: Vec<(usize, f32)> = cuts.filter(|&(at, stop)| stop > 0.0 && !splits_word(at)).collect();
        cuts.reverse();
        Hypothesis::new(text, cuts, whole)
    }

    /// The best whole lines, and then the longest text that is likely enough.
    fn hypotheses(&self, goal: Goal) -> Vec<Hypothesis> {
        let floor = goal
            .floor
            .max(self.open.first().map_or(0.0, |&best| self.nodes[best].probability * f32::from(goal.floor == 0.0)));
        let likely = (0..self.nodes.len()).filter(|&node| self.nodes[node].probability >= floor.max(f32::MIN_POSITIVE));
        let longest = likely.max_by_key(|&node| self.nodes[node].text.len());
        // A line that has ended early does not count while a far likelier one is still being followed.
        let settled = |&&(_, probability): &&(usize, f32)| {
            self.open.first().is_none_or(|&best| probability * 4.0 * MARGIN > self.nodes[best].probability)
        };
        let whole = self
            .finished
            .iter()
            .filter(|&&(_, probability)| probability >= goal.floor)
            .filter(settled)
            .take(goal.lines + 2)
            .map(|&(node, probability)| self.hypothesis(node, Some(probability)));
        whole.chain(longest.map(|node| self.hypothesis(node, None))).collect()
    }

    /// Keeps the open branches that are worth following, best first.
    fn prune(&mut self, goal: Goal) {
        let to_beat = self.finished.get(goal.lines - 1).map_or(0.0, |&(_, probability)| probability * MARGIN);
        let nodes = &self.nodes;
        self.open.retain(|&node| {
            nodes[node].probability >= goal.floor
                && nodes[node].probability > to_beat
                && nodes[node].depth < LINE_TOKENS
        });
        self.open.sort_by(|&a, &b| nodes[b].probability.total_cmp(&nodes[a].probability));
        let best = self.open.first().map_or(0.0, |&node| nodes[node].probability);
        if goal.lines == 1 {
            self.open.retain(|&node| nodes[node].probability >= best * WORTH_A_PLACE);
        }
        self.open.truncate(if best < HOPELESS { goal.lines } else { goal.beam.max(goal.lines) });
    }
}

impl Search<'_> {
    /// The most slots that a search adds to the prompt's.
    pub const SLOTS: usize = 320;

    /// Completes `typed`, the end of `prompt`. `publish` gets the best hypotheses after each pass.
    pub fn run(
        mut self,
        prompt: &Healed,
        typed: &str,
        deadline: Instant,
        interrupt: &Interrupt,
        publish: &dyn Fn(Vec<Hypothesis>, Spent),
    ) -> Result<()> {
        let Some((&last, earlier)) = prompt.tokens.split_last() else { return Ok(()) };
        let began = Instant::now();
        let unseen = earlier.len() - self.cache.shared(earlier);
        if unseen > 2 * PASS_TOKENS + 16 {
            self.model.prefill(self.cache, &earlier[..earlier.len() - PASS_TOKENS], interrupt)?;
        }
        self.spent.prompt_ms = millis(began);
        let mut steps = self.cache.rewind(earlier);
        let root = Node {
            parent: 0,
            token: last,
            depth: 0,
            text: Vec::new(),
            probability: 1.0,
            stop: 0.0,
            slot: 0,
            votes: None,
        };
        let mut tree = Tree { typed: typed.as_bytes(), prompt, nodes: vec![root], open: vec![0], finished: Vec::new() };
        while !tree.open.is_empty() && Instant::now() < deadline {
            let batch = self.draft(&mut tree);
            if self.cache.len() + steps.len() + batch.len() > self.cache.capacity {
                break;
            }
            for &node in &batch {
                tree.nodes[node].slot = self.cache.len() + steps.len();
                let parent = if node == 0 { earlier.len() } else { tree.nodes[tree.nodes[node].parent].slot };
                steps.push(Step { token: tree.nodes[node].token, parent });
            }
            if !batch.is_empty() {
                self.check(&mut tree, &batch, &std::mem::take(&mut steps), interrupt)?;
            }
            tree.prune(self.goal);
            self.spent.weigh_ms = millis(began) - self.spent.prompt_ms - self.spent.generate_ms;
            publish(tree.hypotheses(self.goal), self.spent);
        }
        Ok(())
    }

    /// Takes the open nodes, and adds the memory's drafts after them. Parents come before their children.
    fn draft(&mut self, tree: &mut Tree) -> Vec<usize> {
        let (open, mut batch) = (std::mem::take(&mut tree.open), Vec::new());
        let best = tree.nodes[open[0]].probability;
        for first in open {
            let (mut node, mut worth) = (first, tree.nodes[first].probability / best);
            loop {
                let (line, pending) = tree.line(node);
                let prefix = LinePrefix { line: &line, pending: &pending };
                let votes = self.evidence.votes(prefix);
                let next = votes.as_ref().filter(|_| self.goal.drafts).and_then(|votes| {
                    let table = self.evidence.table(prefix, Some(votes), None);
                    table
                        .units
                        .iter()
                        .copied()
                        .zip(gate::forecast(&self.fitted.gate, &table))
                        .max_by(|a, b| a.1.total_cmp(&b.1))
                });
                tree.nodes[node].votes = votes;
                let line_end = self.model.head.vocabulary.line_end;
                if let Some((_, sure)) =
                    next.filter(|&(token, sure)| token == line_end && sure > SURE_END && node == first && node > 0)
                {
                    tree.nodes[node].stop = tree.nodes[node].probability * sure;
                    tree.finish(node, tree.nodes[node].stop);
                    break;
                }
                batch.push(node);
                let vocabulary = &self.model.head.vocabulary;
                let Some((token, likely)) = next.filter(|&(token, _)| vocabulary.closing(token).is_none()) else {
                    break;
                };
                worth *= likely;
                if worth < WORTH_A_PLACE || batch.len() >= PASS_TOKENS {
                    break;
                }
                node = tree.grow(node, token, self.model.head.vocabulary.bytes(token), 0.0);
            }
        }
        // The rivals of a line that has just ended may no longer be worth a pass.
        let to_beat = tree.finished.get(self.goal.lines - 1).map_or(0.0, |&(_, probability)| probability * MARGIN);
        if batch.iter().all(|&node| tree.nodes[node].probability <= to_beat) {
            batch.clear();
        }
        batch
    }

    /// Runs one pass, and weighs what may follow each node of `batch` that turns out to be worth it.
    fn check(&mut self, tree: &mut Tree, batch: &[usize], steps: &[Step], interrupt: &Interrupt) -> Result<()> {
        let (head, began) = (self.model.head.clone(), Instant::now());
        let pass = self.model.pass(self.cache, steps, batch.len(), interrupt)?;
        *if batch[0] == 0 { &mut self.spent.prompt_ms } else { &mut self.spent.generate_ms } += millis(began);
        let applied =
            self.adapter.as_mut().map(|(adapter, graphs)| adapter.apply(graphs, pass.hidden())).transpose()?;
        for (row, &node) in batch.iter().enumerate() {
            let probability = tree.nodes[node].probability;
            if probability == 0.0 || probability < self.goal.floor {
                continue;
            }
            let (line, pending) = tree.line(node);
            let output = pass.read(row, &pending);
            let adapter_output = applied.as_ref().map(|applied| applied.adapter_output(row, &output, &pending));
            let prediction = Prediction {
                head: &head,
                output: &output,
                adapter_output: adapter_output.as_ref(),
                prompt_tokens: tree.prompt.tokens.len(),
            };
            let votes = tree.nodes[node].votes.take();
            let table =
                self.evidence.table(LinePrefix { line: &line, pending: &pending }, votes.as_ref(), Some(prediction));
            let mut next: Vec<(TokenId, f32)> =
                table.units.iter().copied().zip(gate::forecast(&self.fitted.gate, &table)).collect();
            next.sort_by(|a, b| b.1.total_cmp(&a.1));

            let breaks =
                next.iter().filter(|&&(token, _)| !is_word(head.vocabulary.bytes(token)[0])).map(|&(_, likely)| likely);
            tree.nodes[node].stop =
                probability * if line.last().is_some_and(|&last| is_word(last)) { breaks.sum() } else { 1.0 };
            let drafted = batch
                .get(row + 1)
                .copied()
                .filter(|&child| tree.nodes[child].parent == node && tree.nodes[child].probability == 0.0);
            for (token, likely) in next.into_iter().take(self.goal.beam.max(self.goal.lines)) {
                if let Some(added) = head.vocabulary.closing(token) {
                    let last =
                        if added.is_empty() { node } else { tree.grow(node, token, added, probability * likely) };
                    tree.finish(last, probability * likely);
                    continue;
                }
                match drafted.filter(|&child| tree.nodes[child].token == token) {
                    Some(child) => tree.nodes[child].probability = probability * likely,
                    None => {
                        let child = tree.grow(node, token, head.vocabulary.bytes(token), probability * likely);
                        tree.open.push(child);
                    }
                }
            }
        }
        Ok(())
    }
}
