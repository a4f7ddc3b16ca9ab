//! The names in a file context, and how near the cursor each is used.

use rustc_hash::FxHashMap;

use super::analogy::Pieces;
use super::lines::Lines;
use crate::base::text;

/// How many lines on each side of the cursor have their names cut into parts.
const PART_LINES: usize = 12;

/// Where a name, or any of several, is used. Nearness is `1/√lines`, and 0 if there is no use on that side.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Usage {
    pub count: u32,
    pub above: f32,
    pub below: f32,
    /// The nearness of a name that is used below and never above: the cursor's line may have to declare it.
    pub undeclared: f32,
    /// The nearness of a name that is used only once, above: the cursor's line may be what needs it.
    pub unused: f32,
}

#[derive(Debug, Default)]
pub(crate) struct Names {
    /// In the order of the names.
    sorted: Vec<(Box<str>, Usage)>,
    /// The names most likely to be wanted at the cursor, as indexes into `sorted`, best first.
    pressing: Vec<usize>,
    /// The parts of the names in the nearest lines, in lower case, each with how far below the cursor it is.
    parts: Vec<(Vec<u8>, f32)>,
}

impl Names {
    pub fn of(lines: &Lines, gap: usize) -> Self {
        let mut found: FxHashMap<&str, Usage> = FxHashMap::default();
        for line in (0..lines.len()).filter(|&line| line != gap) {
            let nearness = 1.0 / (line.abs_diff(gap) as f32).sqrt();
            for name in text::names(lines.line(line)) {
                let usage = found.entry(name).or_default();
                let side = if line < gap { &mut usage.above } else { &mut usage.below };
                *side = side.max(nearness);
                usage.count += 1;
            }
        }
        let mut sorted: Vec<(Box<str>, Usage)> = found.into_iter().map(|(name, usage)| (name.into(), usage)).collect();
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (_, usage) in &mut sorted {
            usage.undeclared = if usage.above == 0.0 { usage.below } else { 0.0 };
            usage.unused = if usage.count == 1 { usage.above } else { 0.0 };
        }
        let urgency = |index: usize| {
            let usage = sorted[index].1;
            usage.above + usage.below + usage.undeclared + usage.unused
        };
        let mut pressing: Vec<usize> = (0..sorted.len()).collect();
        pressing.sort_by(|&a, &b| urgency(b).total_cmp(&urgency(a)));
        let parts_of = |line: usize| {
            let parts: Vec<Vec<u8>> = Pieces::of(lines.line(line).as_bytes()).parts().collect();
            parts.into_iter().map(move |part| (part, line as f32 - gap as f32))
        };
        let mut parts: Vec<(Vec<u8>, f32)> = lines.around(gap, PART_LINES, PART_LINES).flat_map(parts_of).collect();
        parts.sort_by(|a, b| a.0.cmp(&b.0));
        Self { sorted, pressing, parts }
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.pressing.iter().map(|&index| &*self.sorted[index].0)
    }

    fn from(&self, prefix: &[u8]) -> &[(Box<str>, Usage)] {
        &self.sorted[self.sorted.partition_point(|(name, _)| name.as_bytes() < prefix)..]
    }

    pub fn get(&self, name: &[u8]) -> Usage {
        self.from(name)
            .first()
            .filter(|(found, _)| found.as_bytes() == name)
            .map_or_else(Usage::default, |found| found.1)
    }

    /// How near the part of a name that `line` ends in is used, in any case and in any name: above, below, and earlier
    /// in `line`.
    pub fn part_nearness(&self, line: &[u8]) -> [f32; 3] {
        let mut earlier: Vec<Vec<u8>> = Pieces::of(line).parts().collect();
        let Some(part) = earlier.pop().filter(|_| line.last().is_some_and(u8::is_ascii_alphanumeric)) else {
            return [0.0; 3];
        };
        let fits = |other: &[u8]| other == part || (part.len() >= 3 && other.starts_with(&part));
        let uses =
            self.parts[self.parts.partition_point(|other| other.0 < part)..].iter().take_while(|other| fits(&other.0));
        let nearest = |side: f32| uses.clone().map(|other| side / other.1).fold(0.0, f32::max).sqrt();
        [nearest(-1.0), nearest(1.0), f32::from(earlier.iter().any(|other| fits(other)))]
    }

    /// The joint usage of the names that start with `prefix`.
    pub fn starting_with(&self, prefix: &[u8]) -> Usage {
        let matching = self.from(prefix).iter().take(64).take_while(|(name, _)| name.as_bytes().starts_with(prefix));
        matching.fold(Usage::default(), |sum, (_, usage)| Usage {
            count: sum.count + usage.count,
            above: sum.above.max(usage.above),
            below: sum.below.max(usage.below),
            undeclared: sum.undeclared.max(usage.undeclared),
            unused: sum.unused.max(usage.unused),
        })
    }
}
