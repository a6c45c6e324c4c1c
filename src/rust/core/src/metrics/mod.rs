//! The statistics behind metrics, tests and comparisons. Each is computed only if asked for, and
//! those that share a sort or a fit share the work.

mod auc;
pub mod binned;
mod cumulative;
mod decomposition;
pub mod scores;
mod smoothed;

use crate::binning::Rule;
use crate::curve::{self, Smoother};
use crate::data::{Cases, Outcome};
use crate::failure::{attempt, Attempt};
use crate::fit::model::Model;
use crate::ranked::Ranked;
use crate::survival::FollowUp;
use crate::{binning, table, Result, Runner};
use scores::Score;

/// What is not known or does not apply is NaN.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub std_error: f64,
    /// The effective cases behind it, for an interval when the standard error is zero.
    pub size: f64,
    /// Its mean and standard deviation if the model is calibrated.
    pub if_calibrated: f64,
    pub null_error: f64,
}

impl Estimate {
    pub fn new(value: f64) -> Self {
        let unknown = f64::NAN;
        Estimate {
            value,
            std_error: unknown,
            size: unknown,
            if_calibrated: unknown,
            null_error: unknown,
        }
    }

    fn with_error((value, std_error): (f64, f64)) -> Self {
        Estimate { std_error, ..Estimate::new(value) }
    }
}

/// Statistics that are computed together.
#[derive(Clone, Copy, Debug)]
pub enum Family<'a> {
    Mean(Score),
    Auc,
    Intercept,
    /// The slope, the intercept beside it, and the likelihood ratio against 1 and 0.
    Line,
    Decomposition,
    Smoothed(Smoother),
    Cumulative,
    /// The binned mean squared gap, less its sampling variance.
    SquaredError(Rule<'a>),
    /// The cases predicted as exactly 0 or 1, and those of them with the other outcome.
    Certain,
}

impl Family<'_> {
    /// How many statistics it has.
    pub fn size(&self) -> usize {
        match self {
            Family::Cumulative | Family::Certain => 2,
            Family::Line | Family::Decomposition => 3,
            Family::Smoothed(_) => 4,
            _ => 1,
        }
    }

    pub fn needs_order(&self) -> bool {
        !matches!(self, Family::Mean(_) | Family::SquaredError(_) | Family::Certain)
    }

    fn needs_model(&self) -> bool {
        matches!(self, Family::Intercept | Family::Line | Family::Smoothed(_))
    }
}

/// Every statistic of every family in turn. The cases must be in order of prediction if any family
/// needs that. Without `details`, only the values are computed.
pub fn compute(
    ranked: &Ranked,
    families: &[Family],
    details: bool,
    runner: Runner,
) -> Result<Vec<Attempt<Estimate>>> {
    let follow_up = curve::follow_up(ranked, runner)?;
    let known = follow_up.as_ref().ok().and_then(Option::as_ref);
    let mut model = None;
    if follow_up.is_ok() && families.iter().any(Family::needs_model) {
        model.insert(Model::new(ranked, known, runner)?).with_errors = details;
    }
    let results = runner.each(families.iter(), |family| match &follow_up {
        Err(reason) if !matches!(family, Family::Certain) => Ok(Err(*reason)),
        _ => family.compute(ranked, known, model.as_ref(), details, runner),
    })?;
    let spread = |(family, result): (&Family, Attempt<Vec<Estimate>>)| match result {
        Ok(estimates) => estimates.into_iter().map(Ok).collect(),
        Err(reason) => vec![Err(reason); family.size()],
    };
    Ok(families.iter().zip(results).flat_map(spread).collect())
}

impl Family<'_> {
    fn compute(
        &self,
        ranked: &Ranked,
        follow_up: Option<&FollowUp>,
        model: Option<&Model>,
        details: bool,
        runner: Runner,
    ) -> Result<Attempt<Vec<Estimate>>> {
        let (cases, model) = (&ranked.cases, || model.expect("made for the families that need it"));
        Ok(Ok(match *self {
            Family::Mean(score) => vec![match follow_up {
                Some(follow_up) => scores::censored_mean(cases, follow_up, score, details)?,
                None => attempt!(scores::mean(cases, score, details, runner)?),
            }],
            Family::Auc => vec![attempt!(auc::auc(ranked, follow_up, details)?)],
            Family::Intercept => {
                vec![Estimate::with_error(attempt!(model().offset(runner)?).at(0.0))]
            }
            Family::Line => {
                let fit = attempt!(model().line(runner)?);
                let mut ratio = f64::NAN;
                if details && cases.outcome == Outcome::Events {
                    let identity = fit.basis.identity().to_vec();
                    let calibrated =
                        model().points().evaluate(&fit.basis, &identity, runner)?.value;
                    ratio = (2.0 * (fit.log_likelihood - calibrated)).max(0.0);
                }
                vec![
                    Estimate::with_error(fit.slope()),
                    Estimate::with_error(fit.at(0.0)),
                    Estimate::new(ratio),
                ]
            }
            Family::Decomposition => decomposition::decompose(ranked, details, runner)?.to_vec(),
            Family::Smoothed(smoother) => {
                attempt!(smoothed::distances(model(), smoother, details, runner)?).to_vec()
            }
            Family::Cumulative => attempt!(cumulative::tests(ranked, runner)?).to_vec(),
            Family::SquaredError(rule) => {
                let sample = cases.as_sample();
                let rows = table::rows(
                    &sample,
                    Some(cases),
                    &binning::bin(&sample, &[rule], runner)?[0],
                    runner,
                )?;
                let gaps =
                    rows.iter().map(|row| binned::Gap::of(row, cases.outcome == Outcome::Numbers));
                vec![Estimate::new(binned::errors(gaps)[3])]
            }
            Family::Certain => certain(cases).map(Estimate::new).to_vec(),
        }))
    }
}

/// The cases predicted as exactly 0 or 1, and those of them whose outcome was then impossible.
pub fn certain(cases: &Cases) -> [f64; 2] {
    let (y, p, mut found) = (cases.outcomes(), cases.predictions(), [0.0; 2]);
    for row in (0..p.len()).filter(|&row| p[row] == 0.0 || p[row] == 1.0) {
        let had_event = match cases.outcome {
            Outcome::Numbers => break,
            Outcome::Events => Some(y[row] == 1.0),
            Outcome::Survival { horizon } => {
                let time = cases.times()[row];
                (y[row] > 0.0 || time >= horizon).then_some(y[row] == 1.0 && time <= horizon)
            }
        };
        found[0] += cases.count(row);
        found[1] += if had_event == Some(p[row] == 0.0) { cases.count(row) } else { 0.0 };
    }
    found
}

/// What a simulated statistic adds to a p-value. A tie adds half, which keeps a discrete test's size.
fn tail_share(simulated: f64, observed: f64) -> f64 {
    if (simulated - observed).abs() <= 1e-9 * simulated {
        0.5
    } else {
        f64::from(u8::from(simulated > observed))
    }
}
