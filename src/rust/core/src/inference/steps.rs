//! Limits for a risk that hold when few cases are left at the horizon.
//!
//! The variance of Kaplan and Meier's estimate comes from the events that happened, so it is far too
//! small where the last few cases all had the event, or none did. As in the beta product procedure
//! (Fay, Brittain and Proschan 2013), each limit therefore allows for a further case that goes
//! against the estimate, at the weight that it would have late in follow-up.

/// The share of the whole weight that a further non-event, or event, would have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steps {
    pub down: f64,
    pub up: f64,
}

/// A beta distribution's two shapes.
#[derive(Clone, Copy, Debug)]
pub struct Beta {
    pub events: f64,
    pub others: f64,
}

/// How much of a further case each limit allows for. Without censoring, 1 would give Clopper and
/// Pearson's interval.
const FURTHER_CASES: f64 = 0.75;

impl Steps {
    /// The distributions whose quantiles are the lower and the upper limit, for a risk that is as
    /// precise as a share of `size` cases.
    pub fn limits(self, risk: f64, size: f64) -> [Beta; 2] {
        let (events, others) = diluted(risk, size, self.down);
        let low = Beta { events, others };
        // A further event comes out of the few who are left. The risk's own variance covers that only
        // as far as they are no heavier than the cases behind it.
        let uncovered = (1.0 - (self.up * size).powi(-2)).max(0.0);
        let unseen = uncovered * self.up * risk / (1.0 - risk);
        let (others, events) = diluted(1.0 - risk, size, (self.up + unseen).min(1.0).max(self.up));
        [low, Beta { events, others }]
    }
}

/// The beta shapes with the mean and variance of a share times an independent Beta(1 / step, c).
fn diluted(share: f64, size: f64, step: f64) -> (f64, f64) {
    if share <= 0.0 {
        return (0.0, 1.0);
    }
    let cases = 1.0 / step + FURTHER_CASES;
    let lost = FURTHER_CASES / cases;
    let noise = lost * (1.0 - lost) / (cases + 1.0);
    let own = if share < 1.0 { share * (1.0 - share) / (size + 1.0) } else { 0.0 };
    let variance = own * ((1.0 - lost).powi(2) + noise) + share * share * noise;
    let (mean, rest) = (share * (1.0 - lost), 1.0 - share + share * lost);
    let total = mean * rest / variance - 1.0;
    (mean * total, rest * total)
}
