//! The chance that a case with the event has a higher prediction than one without; ties count half.

use std::iter::repeat_n;
use std::ops::Range;

use super::means::Means;
use super::Estimate;
use crate::failure::attempt;
use crate::failure::{require, Attempt, Reason};
use crate::inference::law::{Law, OfRate, Scale};
use crate::inference::{bessel, Link};
use crate::math::plus;
use crate::ranked::Ranked;
use crate::runner::CHUNK_ROWS;
use crate::variance::{Linearizer, Term};
use crate::{memory, survival, Result, Runner};

/// Of the events and of the non-events.
type Masses = [f64; 2];

/// Some rows that part no ties, and the masses before them.
type Stretch = (Range<usize>, Masses);

/// Shows `visit` each run of ties: its end, its masses, and those before it. Returns those after all.
#[inline(always)]
fn each_run(
    ranked: &Ranked,
    (rows, mut below): Stretch,
    mut visit: impl FnMut(usize, Masses, Masses),
) -> Masses {
    let [keys, y] =
        [ranked.cases.as_given(), ranked.outcomes()].map(|column| &column[rows.clone()]);
    let (known, mut own) = (ranked.known_masses().map(|masses| &masses[rows.clone()]), [0.0; 2]);
    for (i, key) in keys.iter().enumerate() {
        let mass = known.map_or(1.0, |masses| masses[i]);
        own = plus(own, [mass * y[i], mass * (1.0 - y[i])]);
        if keys.get(i + 1) != Some(key) {
            visit(rows.start + i + 1, own, below);
            (own, below) = ([0.0; 2], plus(below, own));
        }
    }
    below
}

/// The pairs of an event and a non-event.
struct Pairs {
    /// The mass of those that are in order.
    ordered: f64,
    masses: Masses,
    stretches: Vec<Stretch>,
}

impl Pairs {
    /// `within` gives the `ordered` and the `masses` of some rows on their own.
    fn count(
        ranked: &Ranked,
        within: impl Fn(Range<usize>) -> (f64, Masses) + Sync,
        runner: Runner,
    ) -> Result<Self> {
        let keys = ranked.cases.as_given();
        let run_start =
            |row: usize| keys.get(row).map_or(row, |&own| keys.partition_point(|&key| key < own));
        let parts = runner.chunks(keys.len(), CHUNK_ROWS, |chunk| {
            let rows = run_start(chunk.start)..run_start(chunk.end);
            Ok((rows.clone(), within(rows)))
        })?;
        let mut all = Pairs { ordered: 0.0, masses: [0.0; 2], stretches: Vec::new() };
        for (rows, (ordered, masses)) in parts {
            all.ordered += ordered + masses[0] * all.masses[1];
            all.stretches.push((rows, all.masses));
            all.masses = plus(all.masses, masses);
        }
        Ok(all)
    }

    fn observed(ranked: &Ranked, runner: Runner) -> Result<Self> {
        let within = |rows| {
            let mut ordered = 0.0;
            let add =
                |_, [yes, no]: Masses, [_, others]: Masses| ordered += yes * (others + no / 2.0);
            let masses = each_run(ranked, (rows, [0.0; 2]), add);
            (ordered, masses)
        };
        Pairs::count(ranked, within, runner)
    }
}

/// Tied cases have the same chances, so half of their pairs are in order whichever comes first.
fn if_calibrated(ranked: &Ranked, runner: Runner) -> Result<f64> {
    let (p, masses) = (ranked.cases.predictions(), ranked.masses());
    let within = |rows: Range<usize>| {
        let (mut ordered, mut below) = (0.0, [0.0; 2]);
        for (row, &p) in rows.clone().zip(&p[rows]) {
            let mass = masses.map_or(1.0, |masses| masses[row]);
            let own = [mass * p, mass * (1.0 - p)];
            (ordered, below) = (ordered + own[0] * (below[1] + own[1] / 2.0), plus(below, own));
        }
        (ordered, below)
    };
    let Pairs { ordered, masses: [events, others], .. } = Pairs::count(ranked, within, runner)?;
    // No case is paired with itself.
    let [own] = ranked
        .cases
        .sums([p; 2], |count, weight, [p, _]| [count * weight * weight * p * (1.0 - p)]);
    Ok((ordered - own / 2.0) / (events * others - own))
}

pub fn auc(ranked: &Ranked, means: &Means, runner: Runner) -> Result<Attempt<Estimate>> {
    let (cases, y, pairs) = (&ranked.cases, ranked.outcomes(), Pairs::observed(ranked, runner)?);
    let [events, others] = pairs.masses;
    attempt!(require(events > 0.0 && others > 0.0, Reason::OneOutcome));
    let value = (pairs.ordered / events / others).min(1.0);
    if !means.request.details {
        return Ok(Ok(Estimate::bare(value)));
    }

    // DeLong corrects the events and the non-events each for their own number.
    let is_plain = cases.is_simple() && ranked.follow_up.is_none();
    let correction =
        |size: f64| if is_plain { (bessel(size) / bessel(events + others)).sqrt() } else { 1.0 };
    let factors = (correction(events) / events, correction(others) / others);
    // A case's influence is in proportion to how far its place among the other kind is from the mean.
    let (slopes, centres) =
        ([-factors.1 / events, factors.0 / others], [(1.0 - value) * events, value * others]);
    let places =
        move |own: Masses, below: Masses| [0, 1].map(|k| below[k] + own[k] / 2.0 - centres[k]);
    let (error, df, size, influences) = if is_plain {
        let squares = runner.each(pairs.stretches.iter().cloned(), |stretch| {
            let mut sums = [0.0; 2];
            each_run(ranked, stretch, |_, own, below| {
                let places = places(own, below);
                sums = plus(sums, [0, 1].map(|k| own[1 - k] * (places[k] * places[k])));
            });
            Ok(sums[0] * slopes[0] * slopes[0] + sums[1] * slopes[1] * slopes[1])
        })?;
        let squares: f64 = squares.into_iter().sum();
        let size = events.min(others);
        ((squares * bessel(events + others)).sqrt(), size - 1.0, size, None)
    } else {
        let mut influences: Vec<f64> = memory::with_capacity(cases.len())?;
        each_run(ranked, (0..cases.len(), [0.0; 2]), |end, own, below| {
            let places = places(own, below);
            let [of_other, of_event] = [0, 1].map(|k| slopes[k] * places[k]);
            let outcomes = &y[influences.len()..end];
            influences.extend(outcomes.iter().map(|y| y * of_event + (1.0 - y) * of_other));
        });
        let influences = ranked.influences(|row| influences[row])?;
        // The estimate rests on the cases of the rarer outcome, who may be few.
        let sizes = [1.0, 0.0].map(|outcome| kish_size(ranked, outcome));
        let shares = [sizes[1] / events, sizes[0] / others];
        let share = |row: usize| ranked.stands_for(row) * shares[usize::from(y[row] == 0.0)];
        let term = |row: usize| Term { influence: influences[row], share: share(row) };
        let precision = means.guarded(Linearizer::whole(cases, term)?);
        let size = sizes[0].min(sizes[1]);
        (precision.error, precision.df.min((size - 1.0).max(1.0)), size, precision.influences)
    };
    let law = law(value, error, df, size);
    Ok(Ok(Estimate { influences, ..Estimate::new(value, if_calibrated(ranked, runner)?, law) }))
}

/// Of a share of pairs that rests on `size` cases.
fn law(value: f64, error: f64, df: f64, size: f64) -> Law {
    if value == 0.0 || value == 1.0 {
        return Law::Binomial { rate: value, size, df: f64::INFINITY, of: OfRate::ITSELF };
    }
    let (centre, error) = (Link::Logit.apply(value), error / (value * (1.0 - value)));
    Law::Student {
        centre,
        error,
        df,
        skew: 0.0,
        scale: Scale::Link(Link::Logit),
        bounds: (0.0, 1.0),
    }
}

/// The same chance over the pairs of which one case is seen to have the event first. Without times
/// it is the AUC. Its error takes the weights for censoring as given, as `survival::concordance()` does.
pub fn concordance(ranked: &Ranked, means: &Means, runner: Runner) -> Result<Attempt<Estimate>> {
    let (cases, Some(follow_up)) = (&ranked.cases, &ranked.follow_up) else {
        return auc(ranked, means, runner);
    };
    let mut runs = memory::with_capacity(cases.len())?;
    runs.extend(
        ranked.runs().flat_map(|run| repeat_n(run.start as u32..run.end as u32, run.len())),
    );
    let pairs = survival::pairs::count(cases, follow_up, &runs, runner)?;
    // Each pair is counted at both of its cases.
    let [ordered, all] = [0, 1].map(|k| {
        pairs.iter().enumerate().map(|(row, own)| cases.mass(row) * own[k]).sum::<f64>() / 2.0
    });
    attempt!(require(all > 1e-14 * cases.total_mass().powi(2), Reason::OneOutcome));
    let value = (ordered / all).clamp(0.0, 1.0);
    // The totals have been added to and taken from, which leaves rounding.
    let value = if (value - value.round()).abs() < 1e-12 { value.round() } else { value };
    if !means.request.details {
        return Ok(Ok(Estimate::bare(value)));
    }
    let term = |row: usize| Term {
        influence: (pairs[row][0] - value * pairs[row][1]) / all,
        share: pairs[row][1] / all,
    };
    let (precision, size) =
        (means.guarded(Linearizer::whole(cases, term)?), kish_size(ranked, 1.0));
    let law = law(value, precision.error, precision.df.min((size - 1.0).max(1.0)), size);
    Ok(Ok(Estimate { influences: precision.influences, ..Estimate::new(value, f64::NAN, law) }))
}

/// Of the cases known to have this outcome.
fn kish_size(ranked: &Ranked, outcome: f64) -> f64 {
    let (cases, y, mut sums) = (&ranked.cases, ranked.outcomes(), [0.0; 2]);
    for row in (0..y.len()).filter(|&row| y[row] == outcome) {
        let weight = cases.weight(row) * ranked.stands_for(row);
        sums = [sums[0] + cases.count(row) * weight, sums[1] + cases.count(row) * weight * weight];
    }
    sums[0] / sums[1] * sums[0]
}
