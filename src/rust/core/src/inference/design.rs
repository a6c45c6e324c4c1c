//! How the cases were sampled.

use super::precision::ramp;

/// How the cases were drawn, apart from their weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Structure {
    Independent,
    /// One by one, but in strata, without replacement, or calibrated to known totals.
    Stratified,
    /// In groups, or in a way that replicate weights hide.
    Clustered,
}

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub weighted: bool,
    pub structure: Structure,
    pub is_survey: bool,
}

impl Design {
    pub fn independent(weighted: bool) -> Self {
        Design::new(weighted, false)
    }

    pub fn new(weighted: bool, clustered: bool) -> Self {
        let structure = if clustered { Structure::Clustered } else { Structure::Independent };
        Design { weighted, structure, is_survey: false }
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
