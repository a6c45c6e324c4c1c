//! Metrics and tests. Each is computed only if asked for, and those that share a sort, a fit or a
//! set of bins share the work.

mod auc;
pub mod binned;
pub mod catalogue;
mod count;
pub mod cumulative;
mod decomposition;
pub mod deviance;
mod fitted;
mod gini;
pub mod means;
mod scaled;
pub mod scores;
mod smoothed;

use crate::binning::{self, Binning, Rule};
use crate::curve::Smoother;
use crate::data::Sample;
use crate::failure::attempt;
use crate::failure::Attempt;
use crate::inference::law::Law;
use crate::inference::weights::Weighting;
use crate::model::summed::FitSums;
use crate::model::Model;
use crate::moments::Moments;
use crate::observed::Observed;
use crate::outcome::Outcome;
use crate::ranked::Ranked;
use crate::survival::censoring;
use crate::table::{self, Members, Setting};
use crate::{Result, Runner};
use catalogue::{Part, Record};
use means::Means;
use scores::{Score, ScoreSums};

pub struct Request<'a> {
    pub records: Vec<&'static Record>,
    pub rule: Rule<'a>,
    pub smoother: Smoother,
    pub threshold: f64,
    /// Whether these cases were used to fit the model.
    pub in_sample: bool,
    /// Whether the prediction is a classifier's confidence, and the outcome its being right.
    pub of_classifier: bool,
    /// Whether more is wanted than the values.
    pub details: bool,
}

#[derive(Clone, Debug)]
pub struct Estimate {
    pub value: f64,

    /// Its mean if the model is calibrated, or NaN.
    pub if_calibrated: f64,
    pub law: Law,
    /// Whether the law is that of the value before its logarithm was taken.
    pub is_logarithm: bool,
    /// In a survey, each row's influence on it.
    pub influences: Option<std::sync::Arc<Vec<f64>>>,
}

impl Estimate {
    pub fn new(value: f64, if_calibrated: f64, law: Law) -> Self {
        Estimate { value, if_calibrated, law, is_logarithm: false, influences: None }
    }

    pub fn bare(value: f64) -> Self {
        Estimate::new(value, f64::NAN, Law::Unknown)
    }
}

pub struct Report {
    /// One for each record of the request.
    pub estimates: Vec<Attempt<Estimate>>,
    pub cases: f64,
    /// Those that had the event, the total of counts, or NaN for any other number.
    pub events: f64,
    /// The cases predicted as exactly 0 or 1, if some fit left them out, and those of them whose
    /// outcome was then impossible.
    pub certain: [f64; 2],
}

/// A part's statistics, by name.
type Found = Vec<(&'static str, Attempt<Estimate>)>;

impl Request<'_> {
    pub fn of_net_benefit(threshold: f64) -> Self {
        Request {
            records: Record::named("net_benefit").into_iter().collect(),
            rule: Rule::quantiles(1),
            smoother: Smoother::Lowess,
            threshold,
            in_sample: false,
            of_classifier: false,
            details: true,
        }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.records.iter().any(|record| record.name == name)
    }

    pub fn needs_order(&self) -> bool {
        self.records.iter().any(|record| !record.part.is_from_sums())
    }

    fn needs_fit(&self) -> bool {
        let is_spline = matches!(self.smoother, Smoother::Spline { .. });
        let is_fit = |part| {
            matches!(part, Part::Offset | Part::Line) || (part == Part::Distances && is_spline)
        };
        self.records.iter().any(|record| is_fit(record.part))
    }

    /// Computes each part once, and picks the records' statistics from them.
    fn collect(
        &self,
        outcome: Outcome,
        runner: Runner,
        compute: impl Fn(Part, &'static str) -> Result<Attempt<Found>> + Sync,
    ) -> Result<Vec<Attempt<Estimate>>> {
        // The intercept of a rate is ln(O / E), and needs no fit.
        let part = |record: &Record| match record.part {
            Part::Offset if outcome.is_rate() => Part::InTheLarge,
            part => part,
        };
        let first =
            |record: &Record| self.records.iter().position(|other| part(other) == part(record));
        let parts = runner.each(self.records.iter().enumerate(), |(position, record)| {
            (first(record) == Some(position))
                .then(|| compute(part(record), record.name))
                .transpose()
        })?;
        let pick = |record: &&Record| {
            let found =
                first(record).and_then(|position| parts[position].as_ref()).expect("computed");
            let found = found.as_ref().map_err(|&reason| reason)?;
            found
                .iter()
                .find(|(name, _)| *name == record.name)
                .expect("a part has its records")
                .1
                .clone()
        };
        Ok(self.records.iter().map(pick).collect())
    }
}

/// `None` for a sample without cases.
pub fn of_sample(sample: &Sample, request: &Request, runner: Runner) -> Result<Option<Report>> {
    if request.needs_order() {
        let ranked = Ranked::new(sample, runner)?;
        return (!ranked.is_empty()).then(|| of_ranked(&ranked, request, runner)).transpose();
    }
    let observed = Observed::new(censoring::gather(sample, runner)?, runner)?;
    (!observed.is_empty()).then(|| of_observed(&observed, request, runner)).transpose()
}

/// For a request that does not need the order.
pub fn of_observed(observed: &Observed, request: &Request, runner: Runner) -> Result<Report> {
    of_cases(observed, None, request, runner)
}

pub fn of_ranked(ranked: &Ranked, request: &Request, runner: Runner) -> Result<Report> {
    of_cases(ranked, Some(ranked), request, runner)
}

fn of_cases(
    observed: &Observed,
    ranked: Option<&Ranked>,
    request: &Request,
    runner: Runner,
) -> Result<Report> {
    let ranked = || ranked.expect("sorted for the parts that need it");
    let has_curve = request.records.iter().any(|record| record.part == Part::Distances);
    let needs_model = observed.check_followed().is_ok() && (request.needs_fit() || has_curve);
    let model = needs_model.then(|| Model::new(ranked(), runner)).transpose()?;
    let model = || model.as_ref().expect("made for the parts that need it");
    let means = Means::of_cases(observed, request);
    let estimates = request.collect(observed.cases.outcome, runner, |part, name| {
        attempt!(observed.check_followed());
        match part {
            Part::Mean(score) => Ok(Ok(vec![(name, means.estimate(score, runner)?)])),
            Part::InTheLarge => means.in_the_large(runner),
            Part::ScaledBrier => Ok(Ok(vec![(name, scaled::scaled_brier(&means, runner)?)])),
            Part::Count => count::tests(&means, runner).map(Ok),
            Part::Bins => of_bins(observed, request, runner),

            Part::Offset => fitted::offset(model(), request, runner),
            Part::Line => fitted::line(model(), request, runner),
            Part::Decomposition => {
                decomposition::decompose(ranked(), request.details, runner).map(Ok)
            }
            Part::Distances => smoothed::distances(model(), request, runner),
            Part::Auc => Ok(Ok(vec![(name, auc::auc(ranked(), &means, runner)?)])),
            Part::Concordance => Ok(Ok(vec![(name, auc::concordance(ranked(), &means, runner)?)])),
            Part::Gini => Ok(Ok(vec![(name, gini::gini(ranked(), &means)?)])),
            Part::Path => {
                attempt!(means.check_enough_events(runner)?);
                cumulative::tests(ranked(), runner)
            }
        }
    })?;
    Ok(Report {
        estimates,
        cases: observed.cases.total_count(),
        events: observed.events(),
        certain: if request.needs_fit() { observed.certain() } else { [0.0; 2] },
    })
}

fn of_bins(observed: &Observed, request: &Request, runner: Runner) -> Result<Attempt<Found>> {
    let (cases, sample) = (&observed.cases, observed.cases.as_sample());
    let binning = binning::bin(&sample, &[request.rule], runner)?.remove(0);
    let setting =
        Setting { design: cases.design(), details: request.details, ..Setting::of(&sample) };
    let members =
        setting.needs_rows().then(|| Members::new(cases, &binning, runner)).transpose()?;
    let rows = table::rows((&binning, &request.rule), setting, members.as_ref(), runner)?;
    binned::statistics(&rows, setting, members.as_ref(), request, runner)
}

pub struct Sums<'a> {
    pub setting: Setting,
    pub scores: &'a [(Score, ScoreSums)],
    pub binning: Option<Binning>,
    pub weighting: Option<Moments>,
    pub fits: Option<&'a FitSums>,
    pub steps: Option<cumulative::Steps<'a>>,
}

impl Sums<'_> {
    fn weighting(&self) -> Weighting {
        let moments = self.weighting.as_ref().filter(|_| self.setting.design.weighted);
        moments.map_or(Weighting::Unweighted, Weighting::of)
    }
}

pub fn of_sums(summed: &Sums, request: &Request, runner: Runner) -> Result<Report> {
    debug_assert!(summed.setting.outcome.survival().is_none());
    let means = Means::of_sums(summed, request);
    let estimates = request.collect(summed.setting.outcome, runner, |part, name| match part {
        Part::Mean(score) => Ok(Ok(vec![(name, means.estimate(score, runner)?)])),
        Part::InTheLarge => means.in_the_large(runner),
        Part::ScaledBrier => Ok(Ok(vec![(name, scaled::scaled_brier(&means, runner)?)])),
        Part::Count => count::tests(&means, runner).map(Ok),
        Part::Bins => {
            let setting = Setting { details: request.details, ..summed.setting };
            let binning = summed.binning.as_ref().expect("binned");
            let rows = table::rows((binning, &request.rule), setting, None, runner)?;
            binned::statistics(&rows, setting, None, request, runner)
        }
        Part::Offset | Part::Line => fitted::of_sums(summed, part == Part::Line, request, runner),
        Part::Path => {
            attempt!(means.check_enough_events(runner)?);
            cumulative::summed_tests(summed, runner)
        }
        _ => panic!("`{name}` needs the rows"),
    })?;
    let mut all = summed.weighting.unwrap_or_default();
    if all.is_empty() {
        summed
            .binning
            .iter()
            .flat_map(|binning| &binning.bins)
            .for_each(|bin| all.merge(&bin.moments));
    }
    let cases = summed.scores.first().map_or(all.n, |(_, sums)| sums.cases);
    let events = if summed.setting.design.weighted { all.events.sum } else { all.outcome.sum };
    let events = match summed.setting.outcome {
        outcome if outcome.is_count() => all.sampling.outcomes.round(),
        outcome if outcome.is_real() => f64::NAN,
        _ => events,
    };
    Ok(Report { estimates, cases, events, certain: summed.fits.map_or([0.0; 2], FitSums::certain) })
}

/// What a simulated statistic adds to a p-value. A tie adds half, which keeps a discrete test's size.
fn tail_share(simulated: f64, observed: f64) -> f64 {
    if (simulated - observed).abs() <= 1e-9 * simulated {
        0.5
    } else {
        f64::from(u8::from(simulated > observed))
    }
}
