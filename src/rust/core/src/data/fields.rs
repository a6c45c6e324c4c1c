//! What is known about each case, whatever holds it: whole columns, a block, or owned vectors.

use super::BLOCK;

#[derive(Clone, Copy, Default)]
pub struct Fields<T> {
    pub prediction: T,
    /// The prediction as the caller gave it, if that was as log-odds.
    pub logit: Option<T>,
    /// With `time`: 0 for censored, 1 for the event and 2 for a competing event.
    pub outcome: Option<T>,
    /// What to bin on, where that is not the prediction.
    pub along: Option<T>,
    /// For a rate, the sampling weight times the exposure.
    pub weight: Option<T>,
    /// For a rate, the sampling weight alone.
    pub sampling: Option<T>,
    pub count: Option<T>,
    pub time: Option<T>,
    /// The hazard of being censored, relative to the other cases'.
    pub censoring: Option<T>,
    /// With `censoring`: which of a few ranges of predictions the case is in.
    pub stratum: Option<T>,
    /// The caller's number for the row, where a survey or a classifier's losses need it.
    pub row: Option<T>,
}

impl<T> Fields<T> {
    pub fn new(prediction: T) -> Self {
        Fields {
            prediction,
            logit: None,
            outcome: None,
            along: None,
            weight: None,
            sampling: None,
            count: None,
            time: None,
            censoring: None,
            stratum: None,
            row: None,
        }
    }

    /// Pairs each field that is present with the same field of `other`, which is made if absent.
    #[inline(always)]
    pub fn zip<'a, U: Default, V>(
        &'a self,
        other: &'a mut Fields<U>,
        mut pair: impl FnMut(&'a T, &'a mut U) -> V,
    ) -> Fields<V> {
        // Spelt out, since a closure here would be compiled without the caller's vector features.
        macro_rules! optional {
            ($field:ident) => {
                match &self.$field {
                    Some(field) => Some(pair(field, other.$field.get_or_insert_default())),
                    None => None,
                }
            };
        }
        Fields {
            prediction: pair(&self.prediction, &mut other.prediction),
            logit: optional!(logit),
            outcome: optional!(outcome),
            along: optional!(along),
            weight: optional!(weight),
            sampling: optional!(sampling),
            count: optional!(count),
            time: optional!(time),
            censoring: optional!(censoring),
            stratum: optional!(stratum),
            row: optional!(row),
        }
    }

    pub fn map<'a, U>(&'a self, mut change: impl FnMut(&'a T) -> U) -> Fields<U> {
        Fields {
            prediction: change(&self.prediction),
            logit: self.logit.as_ref().map(&mut change),
            outcome: self.outcome.as_ref().map(&mut change),
            along: self.along.as_ref().map(&mut change),
            weight: self.weight.as_ref().map(&mut change),
            sampling: self.sampling.as_ref().map(&mut change),
            count: self.count.as_ref().map(&mut change),
            time: self.time.as_ref().map(&mut change),
            censoring: self.censoring.as_ref().map(&mut change),
            stratum: self.stratum.as_ref().map(&mut change),
            row: self.row.as_ref().map(&mut change),
        }
    }

    /// The values that the bins are cut on.
    pub fn key(&self) -> &T {
        self.along.as_ref().unwrap_or(&self.prediction)
    }

    /// The weights that say how cases were sampled, for an outcome that `is_rate` or not.
    pub fn sampling_weights(&self, is_rate: bool) -> &Option<T> {
        if is_rate {
            &self.sampling
        } else {
            &self.weight
        }
    }

    /// Whether every row is one case of weight 1.
    pub fn is_plain(&self) -> bool {
        self.weight.is_none() && self.count.is_none()
    }
}

impl<T, E> Fields<Result<T, E>> {
    pub fn transpose(self) -> Result<Fields<T>, E> {
        Ok(Fields {
            prediction: self.prediction?,
            logit: self.logit.transpose()?,
            outcome: self.outcome.transpose()?,
            along: self.along.transpose()?,
            weight: self.weight.transpose()?,
            sampling: self.sampling.transpose()?,
            count: self.count.transpose()?,
            time: self.time.transpose()?,
            censoring: self.censoring.transpose()?,
            stratum: self.stratum.transpose()?,
            row: self.row.transpose()?,
        })
    }
}

/// At most [`BLOCK`] rows, none with a missing value.
pub type Block<'a> = Fields<&'a [f64]>;

pub static ONES: [f64; BLOCK] = [1.0; BLOCK];

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn or_ones(&self, field: Option<&'a [f64]>) -> &'a [f64] {
        &field.unwrap_or(&ONES)[..self.prediction.len()]
    }
}
