//! How precise an estimate is, given how the cases were sampled.
//!
//! Every estimate is, to first order, a weighted total of each case's *influence*. The design gives
//! that total's textbook variance. That variance is itself an estimate, and is too small just when
//! the estimate is far off: when the sample lacks its large values, its heavy events or its odd
//! cluster. [`Precision`] carries what is needed to allow for that.

mod covariance;
mod linearize;
pub mod neighbours;
mod precision;
pub mod stretches;
mod trend;
pub mod weights;

pub use covariance::{products, Covariance};
pub use linearize::{Linearizer, Term};
pub use precision::{bessel, larger_skew, lone_skew, material_skew, ramp, Precision, TermSums};

use crate::data::{Cases, Sample, Structure, Survey};

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub weighted: bool,
    pub structure: Structure,
    pub is_survey: bool,
}

impl Design {
    pub fn independent(weighted: bool) -> Self {
        Design::new(weighted, false, None)
    }

    pub fn of(cases: &Cases) -> Self {
        Design::new(cases.fields.weight.is_some(), cases.clusters.is_some(), cases.survey)
    }

    pub fn of_sample(sample: &Sample) -> Self {
        Design::new(sample.columns.weight.is_some(), sample.cluster.is_some(), sample.survey)
    }

    fn new(weighted: bool, clustered: bool, survey: Option<Survey>) -> Self {
        let own = if clustered { Structure::Clustered } else { Structure::Independent };
        let structure = survey.map_or(own, |survey| survey.structure);
        Design { weighted, structure, is_survey: survey.is_some() }
    }

    /// Whether a likelihood describes the cases.
    pub fn is_simple(self) -> bool {
        !self.weighted && !self.needs_rows()
    }

    /// Whether sums over the cases are too little to give a variance.
    pub fn needs_rows(self) -> bool {
        self.is_survey || self.structure != Structure::Independent
    }

    /// The factor by which to raise a variance that falls short by the factor `shortfall`. A
    /// survey's own variance stands unless the shortfall is more than noise.
    pub fn inflation(self, shortfall: f64) -> f64 {
        let excess = if shortfall.is_finite() { (shortfall - 1.0).max(0.0) } else { 0.0 };
        1.0 + excess * if self.is_survey { ramp(excess, 0.2) } else { 1.0 }
    }
}
