//! Ranges of predictions that each have their own baseline of censoring.

pub const MOST: usize = EDGES.len() + 1;

/// Shares of the cases. Strata are smaller at both ends, where predictions spread out.
const EDGES: [f64; 13] =
    [0.015, 0.04, 0.09, 0.16, 0.26, 0.375, 0.5, 0.625, 0.74, 0.84, 0.91, 0.96, 0.985];
/// A stratum needs so many censored cases, and so many who reach the horizon to stand in for them.
const LEAST: Tally = Tally { censored: 20.0, reached: 10.0 };

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub censored: f64,
    pub reached: f64,
}

pub fn of_rank(rank: f64) -> f64 {
    EDGES.partition_point(|&edge| edge < rank) as f64
}

/// For each stratum, the first of the neighbours that it is joined with so that all have enough.
pub fn join(tallies: &[Tally; MOST]) -> [u8; MOST] {
    let (mut joined, mut sum) = ([0; MOST], Tally::default());
    let (mut first, mut earlier) = (0, 0);
    for (stratum, tally) in tallies.iter().enumerate() {
        joined[stratum] = first as u8;
        sum =
            Tally { censored: sum.censored + tally.censored, reached: sum.reached + tally.reached };
        if sum.censored >= LEAST.censored && sum.reached >= LEAST.reached {
            (earlier, first, sum) = (first, stratum + 1, Tally::default());
        }
    }
    joined[first..].fill(earlier as u8);
    joined
}
