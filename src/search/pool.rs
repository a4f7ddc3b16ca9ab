//! A changing set of snippets, and how each stands to a query: by BM25, by the words that they share, and by vectors.

use bm25::{Embedder, EmbedderBuilder, Embedding, Scorer};
use rustc_hash::FxHashMap;

use super::adapter::Adapter;
use super::encoder::Vector;
use super::words::{self, Term};

pub(crate) const FEATURES: usize = 11;
/// How many snippets BM25 and the vectors each put forward to be scored in full.
const CANDIDATES: usize = 300;
/// How many matches of a query's terms are scored to find BM25's candidates. Commoner terms count only among those.
const MATCHES: u32 = 8_000;
/// The number of terms that BM25 takes as usual. It is fixed, so that a change to one file changes no other's weights.
const USUAL_TERMS: f32 = 40.0;
/// How many terms of a query count, and how many distinct ones of a snippet are matched one by one.
const MOST_TERMS: [usize; 2] = [32, 64];

/// Gives the library terms that are already made.
struct Ready<'a>(&'a [Term]);

impl bm25::Tokenizer for Ready<'_> {
    fn tokenize(&self, _: &str) -> Vec<String> {
        self.0.iter().map(Term::to_string).collect()
    }
}

/// BM25's weights for the distinct ones of `terms`.
pub(crate) fn weigh(terms: &[Term], usual: f32) -> Embedding {
    let embedder: Embedder<u32, Ready> =
        EmbedderBuilder::with_tokenizer_and_fit_to_corpus(Ready(terms), &[]).avgdl(usual).build();
    let mut weights = embedder.embed("").0;
    weights.sort_by_key(|weight| weight.index);
    weights.dedup_by_key(|weight| weight.index);
    weights.shrink_to_fit();
    Embedding(weights)
}

/// The terms of a query or of a snippet.
#[derive(Debug, Clone, Default)]
pub(crate) struct Terms {
    /// In their order.
    all: Vec<Term>,
    distinct: Vec<Term>,
    /// Those of the name that a snippet defines.
    name: Vec<Term>,
}

/// Makes [`Terms`], and remembers the stems that it has found.
#[derive(Default)]
pub(crate) struct Lexicon(FxHashMap<String, Option<Term>>);

impl Lexicon {
    fn terms(&mut self, text: &str) -> Vec<Term> {
        words::split(text)
            .into_iter()
            .filter_map(|word| *self.0.entry(word).or_insert_with_key(|word| words::term(word)))
            .collect()
    }

    pub fn query(&mut self, text: &str) -> Terms {
        let mut all = self.terms(text);
        all.truncate(MOST_TERMS[0]);
        Terms { distinct: words::distinct(&all), all, name: Vec::new() }
    }

    pub fn snippet(&mut self, name: &str, text: &str) -> Terms {
        let all = self.terms(text);
        let distinct = words::distinct(&all).into_iter().take(MOST_TERMS[1]).collect();
        Terms { all, distinct, name: words::distinct(&self.terms(name)) }
    }
}

/// A query, as a pool takes it.
#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub terms: Terms,
    pub vector: Option<Vector>,
}

pub(crate) struct Snippet<T> {
    terms: Terms,
    pub vector: Option<Vector>,
    pub item: T,
}

/// Snippets by their numbers. The number of one that is removed is used again.
pub(crate) struct Pool<T> {
    snippets: Vec<Option<Snippet<T>>>,
    free: Vec<usize>,
    scorer: Scorer<usize>,
    /// How many snippets have each term.
    counts: FxHashMap<Term, u32>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { snippets: Vec::new(), free: Vec::new(), scorer: Scorer::new(), counts: FxHashMap::default() }
    }
}

/// The `count` best of `scores`, in no order.
fn best(mut scores: Vec<(usize, f32)>, count: usize) -> Vec<(usize, f32)> {
    if scores.len() > count {
        scores.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        scores.truncate(count);
    }
    scores
}

impl<T> Pool<T> {
    pub fn len(&self) -> usize {
        self.snippets.len() - self.free.len()
    }

    pub fn insert(&mut self, terms: Terms, vector: Option<Vector>, item: T) -> usize {
        let number = self.free.pop().unwrap_or_else(|| (self.snippets.push(None), self.snippets.len() - 1).1);
        for &term in terms.distinct.iter() {
            *self.counts.entry(term).or_default() += 1;
        }
        self.scorer.upsert(&number, weigh(&terms.all, USUAL_TERMS));
        self.snippets[number] = Some(Snippet { terms, vector, item });
        number
    }

    pub fn remove(&mut self, number: usize) -> Option<T> {
        let snippet = self.snippets[number].take()?;
        for &term in snippet.terms.distinct.iter() {
            *self.counts.entry(term).or_default() -= 1;
        }
        self.scorer.remove(&number);
        self.free.push(number);
        Some(snippet.item)
    }

    pub fn get(&self, number: usize) -> Option<&Snippet<T>> {
        self.snippets.get(number)?.as_ref()
    }

    pub fn get_mut(&mut self, number: usize) -> Option<&mut Snippet<T>> {
        self.snippets.get_mut(number)?.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Snippet<T>)> {
        self.snippets.iter().enumerate().filter_map(|(number, snippet)| Some((number, snippet.as_ref()?)))
    }

    fn rarity(&self, term: &Term) -> f32 {
        (self.len() as f32 / (self.counts.get(term).unwrap_or(&0) + 1) as f32).ln_1p()
    }

    /// The share of `terms`, by rarity, that `others` have too.
    fn covered(&self, terms: &[Term], others: &[Term]) -> f32 {
        let shared: f32 = terms.iter().filter(|term| others.contains(term)).map(|term| self.rarity(term)).sum();
        if shared > 0.0 { shared / terms.iter().map(|term| self.rarity(term)).sum::<f32>() } else { 0.0 }
    }

    /// What the adapter weighs beside the vectors. `bm25` is a share of the best snippet's.
    fn features(&self, query: &Terms, snippet: &Terms, bm25: f32) -> [f32; FEATURES] {
        let in_order = |pair: &&[Term]| bm25 > 0.0 && snippet.all.windows(2).any(|other| other == *pair);
        let phrases: f32 = query.all.windows(2).filter(in_order).flatten().map(|term| self.rarity(term)).sum();
        let size = |terms: &[Term], usual: f32| (terms.len() as f32).ln_1p() - usual;
        let (asked, code) = (size(&query.distinct, 2.0), size(&snippet.distinct, 2.5));
        let name = if snippet.name.is_empty() { 0.0 } else { size(&snippet.name, 1.2) };
        [
            4.0 * bm25,
            phrases.ln_1p(),
            4.0 * self.covered(&query.distinct, &snippet.distinct),
            4.0 * self.covered(&snippet.distinct, &query.distinct),
            4.0 * self.covered(&query.distinct, &snippet.name),
            4.0 * self.covered(&snippet.name, &query.distinct),
            // A description tends to start with the verb that the name starts with.
            f32::from(query.all.first().is_some_and(|first| snippet.name.first() == Some(first))),
            code,
            name,
            code * asked,
            name * asked,
        ]
    }

    /// Each snippet's BM25 for `terms`, as a share of the best.
    fn bm25(&self, terms: &[Term]) -> Vec<f32> {
        let (matches, mut shares) = (self.scorer.matches(&weigh(terms, USUAL_TERMS)), vec![0.0; self.snippets.len()]);
        for found in matches.iter() {
            shares[found.id] = found.score / matches[0].score;
        }
        shares
    }

    /// The rarest terms of a query, as far as [`MATCHES`] allows; at least one that some snippet has.
    fn telling(&self, query: &Terms) -> Vec<Term> {
        let (count, mut terms, mut total) =
            (|term: &Term| self.counts.get(term).copied().unwrap_or(0), query.distinct.clone(), 0);
        terms.sort_by_key(count);
        terms.retain(|term| {
            total += count(term);
            total <= MATCHES || total == count(term)
        });
        terms
    }

    /// The features of every snippet, one after another.
    pub fn all_features(&self, query: &Terms) -> Vec<f32> {
        let bm25 = self.bm25(&query.all);
        self.iter().flat_map(|(number, snippet)| self.features(query, &snippet.terms, bm25[number])).collect()
    }

    /// The `wanted` snippets that could answer `query`, with their scores, the best first. A query with no vector is
    /// answered by its words alone.
    pub fn rank(&self, query: &Query, adapter: &Adapter, wanted: impl Fn(&T) -> bool) -> Vec<(usize, f32)> {
        let (bm25, wanted) = (
            self.bm25(&self.telling(&query.terms)),
            self.iter().filter(|(_, snippet)| wanted(&snippet.item)).collect::<Vec<_>>(),
        );
        let matching = wanted.iter().map(|&(number, _)| (number, bm25[number])).filter(|found| found.1 > 0.0);
        let mut candidates = best(matching.collect(), CANDIDATES);
        let dot = query.vector.as_ref().map(|vector| Vector::dots_with(&adapter.probe(vector)));
        let likeness = |number: usize| Some(dot.as_ref()?(self.get(number)?.vector.as_ref()?));
        // A snippet that has no vector yet is taken to be as near as the others that have the query's words.
        let known: Vec<f32> = candidates.iter().filter_map(|found| likeness(found.0)).collect();
        let typical =
            known.iter().copied().fold(0.0, f32::max).midpoint(known.iter().sum::<f32>() / known.len().max(1) as f32);
        candidates.extend(best(
            wanted.iter().filter_map(|&(number, _)| Some((number, likeness(number)?))).collect(),
            CANDIDATES,
        ));
        candidates.sort_by_key(|found| found.0);
        candidates.dedup_by_key(|found| found.0);
        let weights = weigh(&query.terms.all, USUAL_TERMS);
        for found in candidates.iter_mut() {
            found.1 = self.scorer.score(&found.0, &weights).unwrap_or(0.0);
        }
        let most = candidates.iter().map(|found| found.1).fold(f32::MIN_POSITIVE, f32::max);
        for (number, score) in &mut candidates {
            let features = self.get(*number).map(|snippet| self.features(&query.terms, &snippet.terms, *score / most));
            *score = adapter.weigh(&features.unwrap_or_default()) + likeness(*number).unwrap_or(typical);
        }
        candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
        candidates
    }
}
