//! From a segment on codes to one on the values themselves, with cuts that are short to write.

use super::beam::{histogram, Beam, Candidate, Choice};
use super::coding::{level_position, Meaning};
use super::condition::{positions_where, Bound, Condition, Feature, Kind, Test};
use super::residuals::Sums;
use super::scan;
use crate::{memory, sort, Result, Runner};

/// A cut may move past so many of those between the codes.
const REACH: usize = 3;
/// The gain that a cut may give up to be round, and what each step to a finer number must earn.
const MOST_LOSS: f64 = 6.0;
const FINER_COST: f64 = 1.5;

pub struct Polisher<'a> {
    pub features: &'a [Feature<'a>],
    /// The caller's number for each row.
    pub rows: &'a [u32],
    pub beam: &'a Beam<'a>,
}

impl Polisher<'_> {
    /// In the order of their features. Each is settled among the rows that the others' codes take.
    pub fn conditions(&self, candidate: &Candidate, runner: Runner) -> Result<Vec<Condition>> {
        let mut conditions = runner.each(candidate.choices.iter(), |choice| {
            let (own, others) = (self.decode(choice)?, candidate.without(choice.feature));
            let members = self.beam.members(&others)?;
            match (&self.beam.coded[own.feature].meaning, &own.test) {
                (Meaning::Cuts(cuts), &Test::Within(ends)) => {
                    let moved = |side: usize| match ends[side] {
                        Some(_) => self.move_bound(choice, ends, side, cuts, &members),
                        None => Ok(None),
                    };
                    Ok(Condition { test: Test::Within([moved(0)?, moved(1)?]), ..own })
                }
                (Meaning::Levels { codes, .. }, _) => {
                    self.choose_levels(own, codes.len(), &members)
                }
                _ => Ok(own),
            }
        })?;
        conditions.retain(|own| !(own.takes_missing && own.test == Test::Within([None; 2])));
        conditions.sort_by_key(|condition| condition.feature);
        Ok(conditions)
    }

    fn decode(&self, choice: &Choice) -> Result<Condition> {
        let coded = &self.beam.coded[choice.feature];
        let (&takes_missing, takes) = choice.takes[..coded.size()].split_last().expect("codes");
        let among = |levels| Test::Among { levels, is_negated: false };
        let ends =
            takes.iter().position(|&takes| takes).zip(takes.iter().rposition(|&takes| takes));
        let test = match (&coded.meaning, ends) {
            (_, None) => among(Vec::new()),
            (Meaning::Cuts(cuts), Some((first, last))) => Test::Within([
                first.checked_sub(1).map(|k| Bound { value: cuts[k], is_closed: false }),
                cuts.get(last).map(|&value| Bound { value, is_closed: true }),
            ]),
            (Meaning::Levels { codes, .. }, _) => {
                let taken = (1..).zip(codes).filter(|(_, &code)| takes[usize::from(code)]);
                among(memory::collect(taken.map(|(level, _)| level))?)
            }
        };
        Ok(Condition { feature: choice.feature, test, takes_missing })
    }

    /// Among all the levels, of which some had no code of their own.
    fn choose_levels(&self, own: Condition, count: usize, members: &[u32]) -> Result<Condition> {
        let mut cells = memory::filled(Sums::default(), count + 1)?;
        for row in members.iter().map(|&row| row as usize) {
            let level = level_position(&self.features[own.feature], count, self.rows[row]);
            cells[level].add(self.beam.terms[row]);
        }
        let Some(pick) = scan::best(&cells, Some(0), self.beam.min_n, f64::NEG_INFINITY)? else {
            return Ok(own);
        };
        let marks = pick.cells.marks(count + 1)?;
        let levels = |is_taken: bool| {
            let found = (0..count).filter(|&k| marks[k] == is_taken && cells[k].cases() > 0.0);
            memory::collect(found.map(|k| k as u32 + 1))
        };
        let (taken, left) = (levels(true)?, levels(false)?);
        let is_negated = taken.len() > 3.max(2 * left.len());
        let test = Test::Among { levels: if is_negated { left } else { taken }, is_negated };
        Ok(Condition { test, takes_missing: marks[count], ..own })
    }

    /// `side` is 0 for the lower bound. The upper one is the lower bound of the mirrored values.
    fn move_bound(
        &self,
        choice: &Choice,
        ends: [Option<Bound>; 2],
        side: usize,
        cuts: &[f64],
        members: &[u32],
    ) -> Result<Option<Bound>> {
        let (Beam { coded, terms, min_n, .. }, sign) = (self.beam, [1.0, -1.0][side]);
        let at = ends.map(|end| end.map(|end| cuts.partition_point(|&cut| cut < end.value) + 1));
        // The codes that the bound may pass. Those of an interval's other half are for its other bound.
        let (start, end) = (at[0].unwrap_or(0), at[1].unwrap_or(cuts.len() + 1));
        let is_interval = at.iter().all(Option::is_some);
        let inward = REACH.min(if is_interval { (end - start).div_ceil(2) } else { end - start });
        let window = match side {
            0 => start.saturating_sub(REACH)..start + inward,
            _ => end - inward..(end + REACH).min(cuts.len() + 1),
        };
        let (feature, coded) = (&self.features[choice.feature], &coded[choice.feature]);
        let code = |row: u32| usize::from(coded.codes[row as usize]);
        let cells = histogram(coded, members.len(), |i| {
            (coded.codes[members[i] as usize], terms[members[i] as usize])
        });
        let kept = (0..cells.len()).filter(|code| choice.takes[*code] && !window.contains(code));
        let mut sums = kept.fold(Sums::default(), |sums, code| sums.plus(cells[code]));

        let is_near = |at: usize| code(members[at]).wrapping_sub(window.start) < window.len();
        let near = positions_where(members.len(), is_near)?.into_iter();
        let rows = near.map(|at| members[at as usize]).filter(|&row| terms[row as usize][2] > 0.0);
        let entry = |row: u32| (sign * feature.value(self.rows[row as usize]) + 0.0, row);
        let mut near = memory::collect(rows.map(entry))?;
        sort::sort(&mut near)?;
        let mut reach = [
            window.start.checked_sub(1).map_or(f64::NEG_INFINITY, |k| cuts[k]),
            cuts.get(window.end - 1).copied().unwrap_or(f64::INFINITY),
        ];
        reach.rotate_left(side);
        let [outer, inner] = reach.map(|end| sign * end);
        let gains = vec![sums.gain(*min_n)];
        let mut profile = Profile { values: Vec::new(), gains, outer, inner, is_start: side == 0 };
        for tied in near.chunk_by(|a, b| a.0 == b.0).rev() {
            tied.iter().for_each(|&(_, row)| sums.add(terms[row as usize]));
            memory::push(&mut profile.values, tied[0].0)?;
            memory::push(&mut profile.gains, sums.gain(*min_n))?;
        }
        let kind = match feature.kind {
            Kind::Time { offset } => Kind::Time { offset: sign * offset },
            kind => kind,
        };
        let bound = profile.bound(kind);
        Ok(if side == 0 { bound } else { bound.map(Bound::mirrored) })
    }
}

/// The gain of each lower bound from `outer` to `inner`.
struct Profile {
    /// The distinct values there, falling.
    values: Vec<f64>,
    /// With none of them, the first, the first two, and so on.
    gains: Vec<f64>,
    outer: f64,
    inner: f64,
    /// Whether the values are as they came, and not mirrored. A code ends with its cut.
    is_start: bool,
}

impl Profile {
    fn gain(&self, bound: Bound) -> f64 {
        // A value at either end may have cases that are not among these.
        let is_known = match bound.value {
            end if end == self.inner => bound.is_closed || self.is_start,
            end if end == self.outer => !bound.is_closed || !self.is_start,
            _ => true,
        };
        let admitted = self.values.partition_point(|&value| bound.admits(value));
        if is_known {
            self.gains[admitted]
        } else {
            0.0
        }
    }

    /// `None` if it is best to have none.
    fn bound(&self, kind: Kind) -> Option<Bound> {
        let most = self.gains.iter().fold(0.0, |most, &gain| gain.max(most));
        let best = self.gains.iter().position(|&gain| gain >= most - scan::TIE).unwrap_or(0);
        if best == self.values.len() && self.outer == f64::NEG_INFINITY {
            return None;
        }
        let exact = match best {
            0 => Bound { value: self.inner, is_closed: !self.is_start },
            _ => Bound { value: self.values[best - 1], is_closed: true },
        };
        let is_near = |gain: &f64| *gain >= most - MOST_LOSS;
        let (first, last) =
            (self.gains.iter().position(is_near)?, self.gains.iter().rposition(is_near)?);
        let high = first.checked_sub(1).map_or(self.inner, |k| self.values[k]);
        let low = self.values.get(last).copied().unwrap_or(self.outer);
        let span = [low, high].map(|end| if end.is_finite() { end } else { exact.value });

        let (mut chosen, mut merit, mut cost) = (exact, f64::NEG_INFINITY, 0.0);
        for cuts in round_cuts(kind, span) {
            for value in cuts.into_iter().filter(|value| (low..=high).contains(value)) {
                // Of two ways to write one cut, this is the more usual.
                let is_closed = match kind {
                    Kind::Time { .. } => self.is_start,
                    _ => self.values.binary_search_by(|own| value.total_cmp(own)).is_ok(),
                };
                for bound in [is_closed, !is_closed].map(|is_closed| Bound { value, is_closed }) {
                    let gain = self.gain(bound);
                    if is_near(&gain) && gain - cost > merit + scan::TIE {
                        (chosen, merit) = (bound, gain - cost);
                    }
                }
            }
            cost += FINER_COST;
            if most - cost <= merit {
                break;
            }
        }
        Some(chosen)
    }
}

/// The round values from `low` to `high`, in ever finer steps until they are too many.
fn round_cuts(kind: Kind, [low, high]: [f64; 2]) -> impl Iterator<Item = Vec<f64>> {
    let top = (low.abs().max(high.abs()).log10().ceil() as i32).clamp(-300, 300);
    // Each step is so many times a power of ten.
    let (steps, offset): (Vec<(i64, i32)>, f64) = match kind {
        Kind::Number => ((top - 14..=top).rev().flat_map(|e| [(10, e), (5, e)]).collect(), 0.0),
        Kind::Time { offset } => {
            ([86400, 43200, 3600, 1800, 300, 60, 10, 1].map(|step| (step, 0)).into(), offset)
        }
        _ => (Vec::new(), 0.0),
    };
    steps.into_iter().map_while(move |(times, power)| {
        let step = times as f64 * 10f64.powi(power);
        let [first, last] = [low, high].map(|end| ((end + offset) / step).round());
        // Read from decimals, so that it is the very number that those decimals mean.
        let value = |k: i64| format!("{}e{power}", k * times).parse::<f64>().expect("a number");
        (last - first < 500.0 && first.abs() * (times as f64) < 1e15)
            .then(|| (first as i64..=last as i64).map(|k| value(k) - offset).collect())
    })
}
