//! How far the classes may differ from temperature scaling, as the data tell it.

/// The normal spread of the classes' levels and scales about their means.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// The log probability at which a class's level is taken.
    pub centre: f64,
    /// The standard deviations of the levels and of the scales.
    pub spreads: [f64; 2],
}

/// The spreads to try fall by a factor of √2 from these. That of the scales is a share of their mean.
const WIDEST: [f64; 2] = [3.0, 0.5];
const STEPS: i32 = 24;
/// Stands for no spread.
const NARROWEST: f64 = 1e-4;
/// What a spread must add to the marginal log-likelihood. By chance it adds so much about once in
/// forty fits. `bench/simulate-repair.R` shows the gain and the harm.
const COST: f64 = 2.0;

/// A class's log-likelihood near a point, as a quadratic in its distance from the means.
pub struct Quadratic {
    pub score: [f64; 2],
    /// The entries 00, 01 and 11.
    pub information: [f64; 3],
}

impl Prior {
    pub fn narrowest(centre: f64, sharpness: f64) -> Self {
        Prior { centre, spreads: [NARROWEST, NARROWEST * sharpness] }
    }

    /// The spreads with the best marginal likelihood, unless the classes seem alike.
    pub fn estimate(classes: &[Quadratic], centre: f64, sharpness: f64) -> Option<Self> {
        let narrowest = Prior::narrowest(centre, sharpness);
        let tried = |j: usize, unit: f64| {
            let spread = move |step| (unit * WIDEST[j] * 0.5f64.powf(f64::from(step) / 2.0), COST);
            (0..STEPS).map(spread).chain([(narrowest.spreads[j], 0.0)])
        };
        let (mut best, mut most) = (None, narrowest.evidence(classes));
        for (level, first_cost) in tried(0, 1.0) {
            for (scale, second_cost) in tried(1, sharpness) {
                let prior = Prior { centre, spreads: [level, scale] };
                let gain = prior.evidence(classes) - first_cost - second_cost;
                if gain > most {
                    (best, most) = (Some(prior), gain);
                }
            }
        }
        best
    }

    pub fn precisions(&self) -> [f64; 2] {
        self.spreads.map(|spread| 1.0 / (spread * spread))
    }

    /// The inverse of a class's information with the prior's added, and the determinant of that sum.
    pub fn posterior(&self, [first, cross, second]: [f64; 3]) -> ([f64; 3], f64) {
        let [of_level, of_scale] = self.precisions();
        let own = (first * second - cross * cross).max(0.0);
        let determinant = own + first * of_scale + second * of_level + of_level * of_scale;
        ([second + of_scale, -cross, first + of_level].map(|x| x / determinant), determinant)
    }

    /// The marginal log-likelihood, over that of classes that are all alike.
    fn evidence(&self, classes: &[Quadratic]) -> f64 {
        let volume = (self.spreads[0] * self.spreads[1]).powi(2);
        let of_class = |&Quadratic { score: [a, b], information }: &Quadratic| {
            let ([first, cross, second], determinant) = self.posterior(information);
            a * a * first + 2.0 * a * b * cross + b * b * second - (determinant * volume).ln()
        };
        classes.iter().map(of_class).sum::<f64>() / 2.0
    }
}
