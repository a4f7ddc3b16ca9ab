//! Ranks each query of some pairs against all their snippets.

use std::path::PathBuf;

use serde::Serialize;

use super::stats::ratio;
use crate::base::settings::{Search, When};
use crate::base::{Report, Result, Settings, threads};
use crate::search::adapter::{Adapter, Example, FEWEST_PAIRS, Tuner};
use crate::search::{Encoder, Pair, pool, transfer, words};

/// How many tokens the plain encoder reads, and the weight of BM25 in the plain mix.
const PLAIN_TOKENS: usize = 256;
const PLAIN_BM25: f32 = 0.4;
const SHOTS: [usize; 3] = [0, 32, 256];

/// Which pairs to rank, and to learn from.
#[derive(Debug, Clone, clap::Args)]
pub struct SearchPlan {
    /// The pairs to rank, as JSON Lines of {"query": ..., "code": ...}
    #[arg(long, value_name = "PAIRS")]
    pub test: PathBuf,
    /// Pairs to fine-tune on first
    #[arg(long, value_name = "PAIRS")]
    pub train: Option<PathBuf>,
    /// Also measure each part by itself, and fine-tuning on fewer pairs
    #[arg(long)]
    pub ablation: bool,
}

/// How the right snippets ranked. Ties count against them, and every figure is from 0 to 1.
#[derive(Debug, Clone, Serialize)]
pub struct Ranks {
    pub mrr: f64,
    /// Its 95% interval, by bootstrap over queries.
    pub mrr_interval: [f64; 2],
    pub acc_at_1: f64,
    pub acc_at_5: f64,
    pub acc_at_10: f64,
}

/// One way to rank.
#[derive(Debug, Clone, Serialize)]
pub struct SearchRow {
    pub name: String,
    /// How many pairs it was fine-tuned on.
    pub pairs: usize,
    #[serde(flatten)]
    pub ranks: Ranks,
}

/// The results of `eval search`.
#[derive(Debug, Clone, Serialize)]
pub struct SearchReport {
    /// How many queries there were, and snippets.
    pub queries: usize,
    #[serde(flatten)]
    pub default: SearchRow,
    /// The others, if they were asked for.
    pub rows: Vec<SearchRow>,
}

impl SearchRow {
    /// `scores` gives the score of every snippet for each query, whose own snippet has its number.
    fn new(name: &str, pairs: usize, scores: impl Iterator<Item = Vec<f32>>) -> Self {
        let rank = |(own, scores): (usize, Vec<f32>)| {
            scores.iter().filter(|score| score.total_cmp(&scores[own]).is_ge()).count()
        };
        let ranks: Vec<usize> = scores.enumerate().map(rank).collect();
        let within = |most: usize| ranks.iter().filter(|&&rank| rank <= most).count() as f64 / ranks.len() as f64;
        let mrr = ratio(ranks.iter().enumerate().map(|(query, &rank)| (query, 1.0 / rank as f64, 1.0)))
            .expect("there are pairs");
        let [acc_at_1, acc_at_5, acc_at_10] = [1, 5, 10].map(within);
        let ranks = Ranks { mrr: mrr.value, mrr_interval: [mrr.low, mrr.high], acc_at_1, acc_at_5, acc_at_10 };
        Self { name: name.into(), pairs, ranks }
    }
}

fn spread(scores: impl IntoIterator<Item = (usize, f32)>, count: usize, missing: f32) -> Vec<f32> {
    let mut all = vec![missing; count];
    for (number, score) in scores {
        all[number] = score;
    }
    all
}

/// BM25 over split identifiers, the encoder's cosine, and the sum of the two once each is standardised.
fn untrained(pairs: &[Pair], encoder: &Encoder, threads: usize, report: Report) -> Result<[SearchRow; 3]> {
    let read = threads::map(
        "Encoding for the baselines",
        pairs,
        threads,
        report,
        || Ok(()),
        |(), pair| {
            let sides = [&pair.query, &pair.code].map(|text| words::split(text));
            let terms = |words: &Vec<String>| {
                words.iter().map(|word| xxhash_rust::xxh3::xxh3_64(word.as_bytes()) as u32).collect()
            };
            let terms: [Vec<u32>; 2] = sides.each_ref().map(terms);
            Ok((terms, [encoder.encode(&sides[0], PLAIN_TOKENS)?, encoder.encode(&sides[1], PLAIN_TOKENS)?]))
        },
    )?;
    let (mut scorer, count) = (bm25::Scorer::<usize>::new(), read.len());
    let usual = read.iter().map(|(terms, _)| terms[1].len()).sum::<usize>() as f32 / count as f32;
    read.iter().enumerate().for_each(|(number, (terms, _))| scorer.upsert(&number, pool::weigh(&terms[1], usual)));
    let lexical = |query: usize| {
        let matches = scorer.matches(&pool::weigh(&read[query].0[0], usual));
        spread(matches.into_iter().map(|found| (found.id, found.score)), count, 0.0)
    };
    let dense = |query: usize| read.iter().map(|(_, vectors)| vectors[1].dot(&read[query].1[0])).collect::<Vec<_>>();
    let standardised = |scores: Vec<f32>| {
        let scores = nalgebra::DVector::from_vec(scores);
        scores.add_scalar(-scores.mean()) / (scores.variance().max(0.0).sqrt() + 1e-9)
    };
    let mix = |query: usize| (standardised(dense(query)) + standardised(lexical(query)) * PLAIN_BM25).data.into();
    Ok([
        SearchRow::new("BM25", 0, (0..count).map(lexical)),
        SearchRow::new("encoder", 0, (0..count).map(dense)),
        SearchRow::new("untrained mix", 0, (0..count).map(mix)),
    ])
}

/// Measures search on the plan's pairs, through the ranking that the server uses.
pub fn search(plan: &SearchPlan, settings: &Settings, report: Report) -> Result<SearchReport> {
    let (pairs, threads) = (Pair::read(&plan.test)?, settings.thread_count());
    let own = (!settings.search.pairs.is_empty()).then(|| PathBuf::from(&settings.search.pairs));
    let mut surprises = plan.train.clone().or(own).map(|path| Pair::read(&path)).transpose()?.unwrap_or_default();
    fastrand::Rng::with_seed(1).shuffle(&mut surprises);
    let encoder = Encoder::load(settings, report)?;
    let (test, train) =
        (Example::all(&pairs, &encoder, threads, report)?, Example::all(&surprises, &encoder, threads, report)?);

    let (pool, vectors) = (Example::pool(&test), test.iter().map(|example| &example.vector).collect::<Vec<_>>());
    let measure = |name: &str, pairs: usize, adapter: &Adapter| {
        let scores = |example: &Example| spread(pool.rank(&example.query, adapter, |()| true), test.len(), f32::MIN);
        SearchRow::new(name, pairs, test.iter().map(scores))
    };
    let mut tuner = Tuner::new(&encoder.runtime.with_threads(threads))?;
    let mut tuned = |name: &str, start: &Adapter, count: usize| {
        let examples = Pair::by_group(surprises.iter().zip(train.iter().cloned()).take(count));
        tuner.tune(start, &examples, &|| Ok(())).map(|adapter| measure(name, count, &adapter))
    };
    let transferred = |name: &str, how: &Search| -> Result<SearchRow> {
        let (adapter, domain) = transfer::without_pairs(&vectors, how)?;
        Ok(measure(&domain.map_or(name.into(), |domain| format!("{name} ({domain})")), 0, &adapter))
    };
    let default = match train.len() >= FEWEST_PAIRS {
        true => tuned("default", &Adapter::shipped()?, train.len())?,
        false => transferred("default", &settings.search)?,
    };

    let mut rows = Vec::new();
    if plan.ablation {
        rows.extend(untrained(&pairs, &encoder, threads, report)?);
        for (name, start) in [("fine-tuned", Adapter::untrained()), ("meta-learned, fine-tuned", Adapter::shipped()?)] {
            for count in SHOTS.into_iter().filter(|&count| count < train.len()).chain([train.len()]) {
                rows.push(tuned(name, &start, count)?);
            }
        }
        for (name, nearest_domain, align) in
            [("nearest domain", When::Always, false), ("aligned", When::Never, true), ("both", When::Always, true)]
        {
            rows.push(transferred(name, &Search { nearest_domain, align, ..Search::default() })?);
        }
    }
    Ok(SearchReport { queries: test.len(), default, rows })
}

impl std::fmt::Display for SearchReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{:28} {:>6}  {:20}  Acc@1  Acc@5  Acc@10", format!("{} queries", self.queries), "pairs", "MRR")?;
        self.rows.iter().chain([&self.default]).try_for_each(|SearchRow { name, pairs, ranks }| {
            let Ranks { mrr, mrr_interval: [low, high], acc_at_1, acc_at_5, acc_at_10 } = ranks;
            writeln!(
                f,
                "{name:28} {pairs:6}  {mrr:.3} [{low:.3}, {high:.3}]  {acc_at_1:.3}  {acc_at_5:.3}  {acc_at_10:.3}"
            )
        })
    }
}
