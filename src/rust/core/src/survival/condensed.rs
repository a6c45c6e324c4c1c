//! Fewer rows with the same Kaplan-Meier estimate and influences. Only the order of the exits matters
//! to those, so neighbours that end in the same way can be one row with a count, as can all the cases
//! that pass the horizon.

use super::timeline::{tolerance_at, MOST_TOLERANCE};
use crate::data::{Cases, Fields, BLOCK};
use crate::outcome::Outcome;
use crate::{math, memory, sort, Result, Runner};

/// With fewer rows in a bin, this does not pay.
const MANY_ROWS: usize = 1 << 12;
const STATUS_BITS: u64 = 3;

/// A time with its status in the last bits, which are far within the tolerance of ties.
#[derive(Clone, Copy, Default)]
pub struct PackedExit(f64);

impl PackedExit {
    /// Whether these cases are all alike but for their exits, and many for so many bins.
    pub fn suit(cases: &Cases, bins: usize) -> bool {
        let is_alike = cases.fields.is_plain()
            && !cases.design().needs_rows()
            && cases.fields.censoring.is_none();
        cases.outcome.survival().is_some() && is_alike && cases.len() >= MANY_ROWS * bins
    }

    #[inline(always)]
    pub fn new(time: f64, status: f64) -> Self {
        PackedExit(f64::from_bits(time.abs().to_bits() & !STATUS_BITS | status as i32 as u64))
    }

    #[inline(always)]
    fn time(self) -> f64 {
        f64::from_bits(self.0.to_bits() & !STATUS_BITS)
    }

    #[inline(always)]
    fn status(self) -> u8 {
        (self.0.to_bits() & STATUS_BITS) as u8
    }
}

/// Cases without predictions. Their mean time is kept where any passes the horizon.
pub fn condense(exits: &[PackedExit], outcome: Outcome, runner: Runner) -> Result<Cases<'static>> {
    let horizon = outcome.survival().expect("censored").horizon;
    let [near, past] = [-2.0, 2.0].map(|side| horizon * (1.0 + side * MOST_TOLERANCE));
    let (mut early, mut kept, mut total) = (memory::with_capacity(exits.len())?, [0.0; BLOCK], 0.0);
    for exits in exits.chunks(BLOCK) {
        let (mut len, mut sum) = (0, 0.0);
        for exit in exits {
            kept[len % BLOCK] = exit.0;
            (len, sum) = (len + usize::from(exit.0 <= past), sum + exit.time());
        }
        early.extend_from_slice(&kept[..len]);
        total += sum;
    }
    let (unsorted, len) = (&early[..], early.len());
    let early = sort::sorted(len, move |i| (unsorted[i], ()), runner)?;

    // An exit that might be tied with one at another time keeps its own.
    let gap = 1.01 * tolerance_at(total / exits.len() as f64, horizon);
    let time = |i: usize| early.get(i).map_or(f64::INFINITY, |exit| PackedExit(exit.0).time());
    let (mut ends, mut rows) = (memory::filled(0u32, len + 1)?, 0);
    let (mut is_clear_before, mut is_clear) = (true, time(1) - time(0) > gap);
    for i in 1..len {
        let [last, own] = [early[i - 1], early[i]].map(|exit| PackedExit(exit.0));
        let is_clear_after = time(i + 1) - own.time() > gap;
        let are_apart = is_clear_before & is_clear & is_clear_after & (own.0 < near);
        let joins = (last.0 == own.0) | (are_apart & (last.status() == own.status()));
        ends[rows] = i as u32;
        rows += usize::from(!joins);
        (is_clear_before, is_clear) = (is_clear, is_clear_after);
    }
    ends[rows] = len as u32;
    let ends = &ends[..rows + usize::from(len > 0)];

    let rows = ends.len() + usize::from(len < exits.len());
    let start = |row: usize| row.checked_sub(1).map_or(0, |before| ends[before] as usize);
    let runs = || (0..ends.len()).map(|row| (start(row), ends[row] as usize));
    let [mut times, mut statuses, mut counts] = [(); 3].map(|()| Vec::new());
    for column in [&mut times, &mut statuses, &mut counts] {
        column.try_reserve_exact(rows)?;
    }
    times.extend(runs().map(|(start, end)| (time(start) + time(end - 1)) / 2.0));
    statuses.extend(runs().map(|(start, _)| f64::from(PackedExit(early[start].0).status())));
    counts.extend(runs().map(|(start, end)| (end - start) as f64));
    if len < exits.len() {
        let count = (exits.len() - len) as f64;
        times.push(past.max((total - math::dot(&times, &counts)) / count));
        statuses.push(0.0);
        counts.push(count);
    }
    let fields = Fields {
        outcome: Some(statuses.into()),
        time: Some(times.into()),
        count: Some(counts.into()),
        ..Fields::new(memory::filled(f64::NAN, rows)?.into())
    };
    Ok(Cases::new(outcome, fields))
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::outcome::{Censoring, Survival};
    use crate::survival::FollowUp;

    fn summary(cases: &Cases) -> [f64; 7] {
        let follow_up = FollowUp::new(cases, 1.0, Runner::SERIAL).unwrap();
        let (risk, followed) = (follow_up.risk(cases), follow_up.followed);
        let influences = follow_up.influences_on_risk(cases, risk).unwrap();
        let [squares, cubes] =
            cases.sums([&influences; 2], |count, _, [x, _]| [count * x * x, count * x * x * x]);
        let steps = follow_up.steps(crate::inference::weights::TypicalWeights::alike(1.0));
        [
            risk,
            squares,
            cubes * 1e3,
            steps.down + 2.0 * steps.up,
            followed.events,
            followed.at_risk,
            followed.known,
        ]
    }

    #[test]
    fn condensed_cases_have_the_same_risk_and_influences() {
        let outcome = Outcome::Survival(Survival { horizon: 1.0, censoring: Censoring::OnTime });
        for seed in 0..200 {
            let random = &mut rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
            let len = [1, 2, 30, 500][seed as usize % 4];
            let mut time = || {
                let time = random.random_range(0.0..[1.0, 2.0][seed as usize / 4 % 2]);
                let day = f64::round(time * 10.0) / 10.0;
                [time, day, day + 1e-10, day + 1e-6][random.random_range(0..=seed as usize / 8 % 4)]
            };
            let times = Vec::from_iter((0..len).map(|_| time()).chain([1.0]));
            let statuses =
                Vec::from_iter(times.iter().map(|_| f64::from(random.random_range(0..3))));
            let exits =
                Vec::from_iter(times.iter().zip(&statuses).map(|(&t, &s)| PackedExit::new(t, s)));
            let fields = Fields {
                outcome: Some(statuses.into()),
                time: Some(times.clone().into()),
                ..Fields::new(times.into())
            };
            let few = condense(&exits, outcome, Runner::SERIAL).unwrap();
            assert!(len < 500 || few.len() < 450, "seed {seed}");
            let (found, expected) = (summary(&few), summary(&Cases::new(outcome, fields)));
            let agree = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-11);
            assert!(agree, "seed {seed}: {found:?}, not {expected:?}");
        }
    }
}
