//! Every feature as a byte for each row.

use super::condition::{Feature, Kind};
use super::residuals::{Sums, Term};
use super::split::Part;
use crate::binning::{Divide, Locator};
use crate::data::{Rows, BLOCK};
use crate::runner::vectorized;
use crate::{math, memory, Result};

/// The most codes of a feature with an order, and the most coarse codes of any.
pub const MOST_CODES: usize = 64;
/// The shares of the cases at which a number's tails are cut. Its middle is cut evenly.
const TAILS: [f64; 5] = [0.002, 0.005, 0.01, 0.02, 0.03];
const COARSE_CUTS: [f64; 8] = [0.04, 0.12, 0.25, 0.42, 0.58, 0.75, 0.88, 0.96];

pub struct Coded {
    /// The last code is for a missing value.
    pub codes: Vec<u8>,
    /// For each code, a coarser one for tables of pairs. Again the last is for a missing value.
    pub coarse: Vec<u8>,
    pub meaning: Meaning,
}

pub enum Meaning {
    /// A value's code is the number of these that lie below it.
    Cuts(Vec<f64>),
    /// The code of each level, and how many levels occur.
    Levels { codes: Vec<u8>, present: usize },
}

impl Coded {
    pub fn new(feature: &Feature, part: &Part, terms: &[Term]) -> Result<Self> {
        match feature.kind {
            Kind::Levels(count) => of_levels(feature, count, part, terms),
            _ => of_numbers(feature, part),
        }
    }

    pub fn size(&self) -> usize {
        self.coarse.len()
    }

    pub fn coarse_size(&self) -> usize {
        usize::from(self.coarse[self.size() - 1]) + 1
    }

    /// `None` if it has an order.
    pub fn levels(&self) -> Option<usize> {
        match self.meaning {
            Meaning::Cuts(_) => None,
            Meaning::Levels { present, .. } => Some(present),
        }
    }
}

/// The distinct values among the examples, each with the share of the cases up to it.
fn distribution(feature: &Feature, part: &Part) -> Result<Vec<(f64, f64)>> {
    let example =
        |&at: &u32| (feature.value(part.rows[at as usize]), part.cases.count(at as usize));
    let mut values = memory::collect(part.examples.iter().map(example))?;
    values.retain(|(value, _)| !value.is_nan());
    crate::sort::sort(&mut values)?;
    let (all, mut below) = (values.iter().map(|value| value.1).sum::<f64>(), 0.0);
    memory::collect(values.chunk_by(|a, b| a.0 == b.0).map(|tied| {
        below += tied.iter().map(|value| value.1).sum::<f64>();
        (tied[0].0, below / all)
    }))
}

/// Those of the `values` after which to cut.
fn cuts(values: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut chosen: Vec<usize> = (0..values.len().min(MOST_CODES - 1)).collect();
    if chosen.len() == MOST_CODES - 1 {
        let middle = (0..=46).map(|k| 0.04 + 0.02 * f64::from(k));
        let shares = TAILS.into_iter().chain(middle).chain(TAILS.map(|tail| 1.0 - tail));
        chosen = shares.map(|share| values.partition_point(|value| value.1 < share)).collect();
        chosen.sort_unstable();
        // A value that many cases share gets a code of its own.
        for k in 1..chosen.len() {
            if chosen[k - 1] == chosen[k] {
                chosen[k - 1] = chosen[k].saturating_sub(1);
            }
        }
        chosen.dedup();
    }
    chosen.into_iter().map(|k| values[k]).filter(|cut| cut.0.abs() < FARTHEST).collect()
}

/// Values beyond this are coded as if they were this.
const FARTHEST: f64 = 1e290;

fn of_numbers(feature: &Feature, part: &Part) -> Result<Coded> {
    let cuts = cuts(&distribution(feature, part)?);
    let (mut coarse, mut before, mut passed) = (Vec::new(), 0.0, None);
    for share in cuts.iter().map(|cut| cut.1).chain([1.0]) {
        let own = match cuts.len() <= COARSE_CUTS.len() {
            true => coarse.len(),
            false => COARSE_CUTS.partition_point(|&cut| cut < (before + share) / 2.0),
        };
        coarse.push(coarse.last().map_or(0, |&last| last + u8::from(passed != Some(own))));
        (before, passed) = (share, Some(own));
    }
    coarse.push(coarse[cuts.len()] + 1);

    let cuts: Vec<f64> = cuts.iter().map(|cut| cut.0).collect();
    let (locator, missing) = (Locator::new(cuts.clone(), part.rows.len())?, cuts.len() as u32 + 1);
    let mut codes = memory::with_capacity(part.rows.len())?;
    vectorized(
        #[inline(always)]
        || {
            let (mut buffer, mut finite, mut tiers) = (Vec::new(), [0.0; BLOCK], [0; BLOCK]);
            for rows in part.rows.chunks(BLOCK) {
                let values = feature.values.read(&Rows::Listed(rows), &mut buffer);
                for (out, &x) in finite.iter_mut().zip(values) {
                    *out = if x > -FARTHEST { math::smaller(x, FARTHEST) } else { -FARTHEST };
                }
                let tiers = locator.locate(&finite[..rows.len()], &mut tiers);
                let code = |(&tier, x): (&u32, &f64)| if x.is_nan() { missing } else { tier } as u8;
                codes.extend(tiers.iter().zip(values).map(code));
            }
        },
    );
    Ok(Coded { codes, coarse, meaning: Meaning::Cuts(cuts) })
}

/// The position of a row's level among `count` levels and then the missing value.
#[inline(always)]
pub fn level_position(feature: &Feature, count: usize, row: u32) -> usize {
    let value = feature.value(row);
    if value.is_nan() {
        count
    } else {
        value as usize - 1
    }
}

/// Of too many levels, those that are common or stand out get codes, and the rest share one.
fn of_levels(feature: &Feature, count: usize, part: &Part, terms: &[Term]) -> Result<Coded> {
    let positions = || part.rows.iter().map(|&row| level_position(feature, count, row));
    let mut sums = memory::filled(Sums::default(), count + 1)?;
    positions().zip(terms).for_each(|(level, &term)| sums[level].add(term));
    let present = (0..count).filter(|&level| sums[level].cases() > 0.0);
    let merit = |sums: Sums| -(sums.gain(0.0) + sums.cases().ln());
    let mut ranked = memory::collect(present.map(|level| (merit(sums[level]), level as u32)))?;
    if ranked.len() >= MOST_CODES {
        crate::sort::sort(&mut ranked)?;
    }
    let missing = ranked.len().clamp(1, 255) as u8;
    let mut of_level = memory::filled(missing - 1, count + 1)?;
    (0..missing).zip(&ranked).for_each(|(code, &(_, level))| of_level[level as usize] = code);
    of_level[count] = missing;
    let mut coarse: Vec<u8> = (0..missing).map(|code| code.min(MOST_CODES as u8 - 2)).collect();
    coarse.push(coarse[coarse.len() - 1] + 1);
    let codes = memory::collect(positions().map(|level| of_level[level]))?;
    of_level.pop();
    Ok(Coded { codes, coarse, meaning: Meaning::Levels { codes: of_level, present: ranked.len() } })
}
