//! Scores that each case has on its own, and their sums.

use super::deviance;
use crate::data::{blocks, Cases, BLOCK, ONES};
use crate::inference::{Precision, TermSums};
use crate::math::{self, dot};
use crate::moments::shifted;
use crate::runner::{vectorized, CHUNK_ROWS};
use crate::{memory, Result, Runner};

/// What a score's values are like, which decides the interval of its mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Never negative.
    Loss,
    /// 1 for a right decision and 0 for a wrong one.
    Share,
    Signed,
}

/// Declares each score: its variant, the name by which a database knows it, its shape and its formula.
macro_rules! scores {
    (|$y:ident, $p:ident, $threshold:ident| $($(#[$doc:meta])* $score:ident $name:literal $shape:ident => $formula:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Score {
            $($(#[$doc])* $score,)*
            /// Its `threshold` is its power.
            Deviance,
        }

        impl Score {
            pub fn named(name: &str) -> Option<Score> {
                match name {
                    $($name => Some(Score::$score),)*
                    "deviance" => Some(Score::Deviance),
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Score::$score => $name,)*
                    Score::Deviance => "deviance",
                }
            }

            pub fn shape(self) -> Shape {
                match self {
                    $(Score::$score => Shape::$shape,)*
                    Score::Deviance => Shape::Loss,
                }
            }

            /// Writes each case's score.
            #[inline(always)]
            fn fill(self, y: &[f64], p: &[f64], $threshold: f64, out: &mut [f64]) {
                match self {
                    $(Score::$score => for (out, case) in out.iter_mut().zip(y.iter().zip(p)) {
                        #[allow(unused_variables)]
                        let (&$y, &$p) = case;
                        *out = $formula;
                    })*
                    Score::Deviance => deviance::fill(y, p, $threshold, out),
                }
            }
        }
    };
}

scores! { |y, p, threshold|
    Outcome "outcome" Signed => y,
    Prediction "prediction" Signed => p,
    Gap "gap" Signed => y - p,
    SquaredGap "squared_gap" Loss => (y - p) * (y - p),
    LogLoss "log_loss" Loss => -math::ln(if y == 1.0 { p } else { 1.0 - p }),
    /// The squared gap less what a calibrated model expects of it.
    Spiegelhalter "spiegelhalter" Signed => (y - p) * (1.0 - 2.0 * p),
    Accuracy "accuracy" Share => is_right(y, p, threshold),
    /// Among the events.
    Sensitivity "sensitivity" Share => is_right(y, p, threshold),
    /// Among the others.
    Specificity "specificity" Share => is_right(y, p, threshold),
    /// Among those at or above the threshold.
    Ppv "ppv" Share => y,
    /// Among those below it.
    Npv "npv" Share => 1.0 - y,
    /// Treating a case without the event costs the threshold's odds.
    NetBenefit "net_benefit" Signed =>
        if p >= threshold { (y - threshold) / (1.0 - threshold) } else { 0.0 },
    /// The squared gap, among the events and among the others.
    EventLoss "event_loss" Loss => (y - p) * (y - p),
    OtherLoss "other_loss" Loss => (y - p) * (y - p),
}

#[inline(always)]
fn is_right(y: f64, p: f64, threshold: f64) -> f64 {
    if (p >= threshold) == (y == 1.0) {
        1.0
    } else {
        0.0
    }
}

impl Score {
    /// Gives 1 for a case, with outcome y and prediction p, that counts toward the mean.
    #[inline(always)]
    pub(super) fn counts(self, threshold: f64) -> impl Fn(f64, f64) -> f64 + Copy {
        let ([no, yes], [below, above]) = match self {
            Score::Sensitivity | Score::EventLoss => ([0.0, 1.0], [1.0; 2]),
            Score::Specificity | Score::OtherLoss => ([1.0, 0.0], [1.0; 2]),
            Score::Ppv => ([1.0; 2], [0.0, 1.0]),
            Score::Npv => ([1.0; 2], [1.0, 0.0]),
            _ => ([1.0; 2], [1.0; 2]),
        };
        #[inline(always)]
        move |y, p| (no + (yes - no) * y) * if p >= threshold { above } else { below }
    }

    pub(super) fn all(self, y: &[f64], p: &[f64], threshold: f64) -> Result<Vec<f64>> {
        let mut scores = memory::filled(0.0, p.len())?;
        vectorized(
            #[inline(always)]
            || self.fill(y, p, threshold, &mut scores),
        );
        Ok(scores)
    }
}

/// If the model is calibrated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expected {
    /// The weight that counts, its total score, and that total's variance without weights.
    pub weight: f64,
    pub total: f64,
    pub variance: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ScoreSums {
    /// All the cases, whether they count or not.
    pub cases: f64,
    pub centre: f64,
    /// Σ wʲ dᵏ by j and then k, over the cases that count, where d is the score less the centre.
    /// For j of 0 only the first is needed, and for j of 2 the first three.
    pub powers: [[f64; 4]; 4],
    pub expected: Expected,
    /// Only for a rate, whose w is a sampling weight s times an exposure e: Σ w e dᵏ and Σ w e² dᵏ.
    pub exposed: [[f64; 4]; 2],
    /// Likewise, Σ w s and Σ w s².
    pub sampled: [f64; 2],
}

impl ScoreSums {
    /// Without `details`, only what gives the mean.
    pub(super) fn new(
        cases: &Cases,
        y: &[f64],
        (score, threshold): (Score, f64),
        details: bool,
        runner: Runner,
    ) -> Result<Self> {
        let mut centre = [0.0];
        if cases.outcome.is_real() && !cases.outcome.is_rate() {
            score.fill(y, cases.predictions(), threshold, &mut centre);
        }
        let start = ScoreSums { centre: centre[0], ..ScoreSums::default() };
        let chunks = runner.chunks(cases.len(), CHUNK_ROWS, |chunk| {
            let (mut sums, mut buffers) = (start, [[0.0; BLOCK]; 4]);
            vectorized(
                #[inline(always)]
                || {
                    for rows in blocks(chunk) {
                        sums.add(cases, y, rows, (score, threshold), details, &mut buffers);
                    }
                },
            );
            Ok(sums)
        })?;
        let mut sums = chunks.iter().fold(start, |sums, more| sums.merged(more));
        if cases.fields.weight.is_none() {
            sums.powers = [sums.powers[1]; 4];
        }
        if cases.outcome.is_rate() && cases.fields.sampling.is_none() {
            (sums.exposed, sums.sampled) = ([sums.powers[2], sums.powers[3]], [sums.weight(); 2]);
        }
        Ok(sums)
    }

    #[inline(always)]
    fn add(
        &mut self,
        cases: &Cases,
        y: &[f64],
        rows: std::ops::Range<usize>,
        (score, threshold): (Score, f64),
        details: bool,
        [first, second, third, factors]: &mut [[f64; BLOCK]; 4],
    ) {
        let block = cases.fields.map(|values| &values[rows.clone()]);
        let (y, p, len) = (&y[rows.clone()], block.prediction, rows.len());
        let (counts, weights) = (block.or_ones(block.count), block.or_ones(block.weight));
        let counted = score.counts(threshold);
        score.fill(y, p, threshold, first);
        for i in 0..len.min(BLOCK) {
            first[i] -= self.centre;
            factors[i] = counts[i] * weights[i] * counted(y[i], p[i]);
        }
        self.cases += dot(counts, &ONES);
        self.powers[1][0] += dot(&factors[..len], &ONES);
        self.powers[1][1] += dot(&factors[..len], first);
        if !details {
            return;
        }
        for i in 0..len.min(BLOCK) {
            (second[i], third[i]) = (first[i] * first[i], first[i] * first[i] * first[i]);
        }
        self.powers[1][2] += dot(&factors[..len], second);
        self.powers[1][3] += dot(&factors[..len], third);
        if block.weight.is_some() {
            let distances = [&ONES, &*first, &*second, &*third];
            for j in [2, 3] {
                factors.iter_mut().zip(weights).for_each(|(factor, weight)| *factor *= weight);
                (0..=j).for_each(|k| self.powers[j][k] += dot(&factors[..len], distances[k]));
            }
            (0..len.min(BLOCK)).for_each(|i| factors[i] = counts[i] * counted(y[i], p[i]));
            self.powers[0][0] += dot(&factors[..len], &ONES);
        }
        if let Some(sampling) = block.sampling {
            let distances = [&ONES, &*first, &*second, &*third];
            (0..len.min(BLOCK)).for_each(|i| factors[i] = counts[i] * weights[i] * sampling[i]);
            let more = [dot(&factors[..len], &ONES), dot(&factors[..len], sampling)];
            self.sampled = math::plus(self.sampled, more);
            (0..len.min(BLOCK)).for_each(|i| factors[i] = counts[i] * weights[i]);
            for sums in &mut self.exposed {
                (0..len.min(BLOCK)).for_each(|i| factors[i] *= weights[i] / sampling[i]);
                *sums = math::plus(*sums, distances.map(|powers| dot(&factors[..len], powers)));
            }
        }
        if !cases.outcome.is_real() {
            (0..len.min(BLOCK)).for_each(|i| factors[i] = counts[i] * weights[i]);
            self.expected.add((score, threshold), p, &factors[..len], [first, second, third]);
        }
    }

    pub(super) fn merged(mut self, more: &ScoreSums) -> Self {
        self.cases += more.cases;
        let pairs = self.powers.iter_mut().flatten().zip(more.powers.iter().flatten());
        pairs.for_each(|(sum, more)| *sum += more);
        self.exposed = [0, 1].map(|j| math::plus(self.exposed[j], more.exposed[j]));
        self.sampled = math::plus(self.sampled, more.sampled);
        self.expected.weight += more.expected.weight;
        self.expected.total += more.expected.total;
        self.expected.variance += more.expected.variance;
        self
    }

    pub fn weight(&self) -> f64 {
        self.powers[1][0]
    }

    pub fn mean(&self) -> f64 {
        self.centre + self.powers[1][1] / self.weight()
    }

    /// The weight that a unit of weight belongs to, on average.
    pub fn typical_weight(&self) -> f64 {
        self.powers[2][0] / self.weight()
    }

    /// The same of the sampling weights alone.
    pub fn sampling_weight(&self) -> f64 {
        if self.sampled[0] > 0.0 {
            self.sampled[0] / self.weight()
        } else {
            self.typical_weight()
        }
    }

    /// Of the mean, if the cases are independent.
    pub fn precision(&self) -> Precision {
        let weight = self.weight();
        let about_mean = |sums| shifted(sums, self.powers[1][1] / weight);
        let central = self.powers.map(about_mean);
        let ([of_squares, of_cubes], cubed) = match self.sampled[0] > 0.0 {
            true => (self.exposed.map(about_mean), self.sampled[1]),
            false => ([central[1]; 2], self.powers[3][0]),
        };
        // A comparison keeps the NaN of an infinite score.
        let square = |sums: [f64; 4]| if sums[2] < 0.0 { 0.0 } else { sums[2] / weight / weight };
        let sums = TermSums {
            cases: self.powers[0][0],
            squares: square(central[2]),
            cubes: central[3][3] / weight / weight / weight,
            kish_squares: square(of_squares) * self.sampling_weight(),
            kish_cubes: of_cubes[3] / weight / weight / weight * (cubed / weight),
            shares: [1, 2, 3].map(|j| self.powers[j][0]),
        };
        Precision::of_cases(&sums, self.cases)
    }
}

impl Expected {
    #[inline(always)]
    fn add(
        &mut self,
        (score, threshold): (Score, f64),
        p: &[f64],
        mass: &[f64],
        [if_yes, if_no, counted]: [&mut [f64; BLOCK]; 3],
    ) {
        score.fill(&ONES, p, threshold, if_yes);
        score.fill(&[0.0; BLOCK], p, threshold, if_no);
        let counts = score.counts(threshold);
        for (((yes, no), counted), &p) in
            if_yes.iter_mut().zip(&mut *if_no).zip(&mut *counted).zip(p)
        {
            let (yes_counts, no_counts) = (counts(1.0, p), counts(0.0, p));
            // An outcome that can't happen adds nothing, even with an infinite score.
            let (a, b) = (
                if p > 0.0 { *yes * yes_counts } else { 0.0 },
                if p < 1.0 { *no * no_counts } else { 0.0 },
            );
            *counted = p * yes_counts + (1.0 - p) * no_counts;
            (*yes, *no) = (p * a + (1.0 - p) * b, p * (1.0 - p) * (a - b) * (a - b));
        }
        self.weight += dot(mass, counted);
        self.total += dot(mass, if_yes);
        self.variance += dot(mass, if_no);
    }
}
