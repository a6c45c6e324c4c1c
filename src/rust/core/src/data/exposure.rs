//! Totals as rates. A case with total y over exposure e is the rate y / e, with e times its sampling
//! weight as its weight. Every mean is then a ratio of totals. Only variances must tell the two
//! weights apart, since a rate is the more precise the longer it was watched.

use super::{Column, Fields, Operation, Sample};

impl<'a> Sample<'a> {
    /// Reads the outcomes and predictions as totals over these exposures, or else over 1.
    pub fn over(mut self, exposures: Option<Column<'a>>) -> Self {
        assert!(self.outcome.is_rate() || exposures.is_none(), "only rates have an exposure");
        let Fields { prediction, outcome, weight, .. } = self.columns;
        self.columns.sampling = weight.filter(|_| self.outcome.is_rate());
        let Some(exposures) = exposures else { return self };
        let with = |operation, values: Column<'a>| values.combined(operation, exposures);
        // An amount may equal its prediction, and must then still do so.
        let of_outcome =
            if self.outcome.is_count() { Operation::Over } else { Operation::OverRounded };
        self.columns.prediction = with(Operation::OverRounded, prediction);
        self.columns.outcome = outcome.map(|totals| with(of_outcome, totals));
        self.columns.weight = Some(weight.map_or(exposures, |own| with(Operation::Times, own)));
        self
    }

    /// The same counts as totals again, if their weights are just their exposures. That spares a
    /// division to whatever would only multiply them back.
    pub fn undivided(&self) -> Option<Self> {
        let Some(Column::Combined(rates)) = self.columns.outcome else { return None };
        let columns = Fields { outcome: Some(rates.first()), ..self.columns };
        (self.outcome.is_count() && columns.sampling.is_none())
            .then(|| Sample { columns, ..self.clone() })
    }
}
