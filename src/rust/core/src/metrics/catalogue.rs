//! One record for each metric and test. Every list of them, here and in R, is read from these.

use super::scores::{Score, Shape};

/// Statistics that are computed together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Mean(Score),
    /// The mean outcome against the mean prediction.
    InTheLarge,
    ScaledBrier,
    /// The number of events against the mean prediction.
    Count,
    Bins,
    Offset,
    Line,
    Decomposition,
    Distances,
    Auc,
    Concordance,
    Gini,
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Better {
    Lower,
    Higher,
    NearerZero,
    /// No direction that a tuner could follow.
    Neither,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A metric whose bootstrap is sound, so that models can be compared on it.
    Metric,
    /// A metric that noise inflates.
    BiasedMetric,
    /// Only for comparing models.
    Difference,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcomes {
    All,
    /// Events, censored or not.
    Risks,
    Events,
    Numbers,
    /// Counts and amounts, which are also among the numbers.
    Rates,
    /// Risks and rates.
    Linked,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Designs {
    All,
    Unclustered,
    /// Independent cases without weights.
    Simple,
}

#[derive(Debug)]
pub struct Record {
    pub name: &'static str,
    pub title: &'static str,
    pub role: Role,
    pub better: Better,
    pub outcomes: Outcomes,
    pub designs: Designs,
    pub part: Part,
    /// Whether it is given unless others are asked for.
    pub is_default: bool,
    /// Whether models are compared on it unless others are asked for.
    pub is_compared_by_default: bool,
    /// The metric that stands in for it when models are compared.
    pub compared_as: &'static str,
}

const fn metric(
    name: &'static str,
    title: &'static str,
    better: Better,
    outcomes: Outcomes,
    part: Part,
) -> Record {
    let (role, designs, is_compared_by_default) = (Role::Metric, Designs::All, false);
    Record {
        name,
        title,
        role,
        better,
        outcomes,
        designs,
        part,
        is_default: true,
        is_compared_by_default,
        compared_as: name,
    }
}

const fn biased(name: &'static str, title: &'static str, better: Better, part: Part) -> Record {
    Record { role: Role::BiasedMetric, ..metric(name, title, better, Outcomes::All, part) }
}

const fn test(
    name: &'static str,
    title: &'static str,
    outcomes: Outcomes,
    designs: Designs,
    part: Part,
) -> Record {
    Record { role: Role::Test, designs, ..metric(name, title, Better::Neither, outcomes, part) }
}

const fn binned(name: &'static str, title: &'static str) -> Record {
    Record { compared_as: "squared_error", ..biased(name, title, Better::Lower, Part::Bins) }
}

const fn by_name(record: Record) -> Record {
    Record { is_default: false, ..record }
}

const fn compared(record: Record) -> Record {
    Record { is_compared_by_default: true, ..record }
}

/// In the order in which results list them.
#[rustfmt::skip]
pub static CATALOGUE: &[Record] = {
    use {Better::*, Designs::{Simple, Unclustered}, Outcomes::*, Part::*};
    &[
        metric("oe_ratio", "O/E", Neither, All, InTheLarge),
        metric("mean_gap", "Mean gap", NearerZero, All, InTheLarge),
        metric("intercept", "Intercept", NearerZero, Linked, Offset),
        metric("slope", "Slope", Neither, All, Line),
        metric("joint_intercept", "Joint intercept", NearerZero, All, Line),
        binned("ece", "ECE"),
        biased("mce", "MCE", Lower, Bins),
        binned("rmsce", "RMSCE"),
        binned("rmsce_debiased", "Debiased RMSCE"),
        compared(Record { role: Role::Difference, ..binned("squared_error", "Squared error") }),
        compared(metric("brier", "Brier", Lower, Risks, Mean(Score::SquaredGap))),
        metric("scaled_brier", "Scaled Brier", Higher, Risks, ScaledBrier),
        compared(metric("mse", "MSE", Lower, Numbers, Mean(Score::SquaredGap))),
        compared(metric("log_loss", "Log loss", Lower, Risks, Mean(Score::LogLoss))),
        compared(metric("deviance", "Deviance", Lower, Rates, Mean(Score::Deviance))),
        biased("miscalibration", "Miscalibration", Lower, Decomposition),
        biased("discrimination", "Discrimination", Higher, Decomposition),
        biased("uncertainty", "Uncertainty", Neither, Decomposition),
        biased("ici", "ICI", Lower, Distances),
        biased("e50", "E50", Lower, Distances),
        biased("e90", "E90", Lower, Distances),
        biased("emax", "Emax", Lower, Distances),
        compared(metric("auc", "AUC", Higher, Risks, Auc)),
        compared(metric("gini", "Gini", Higher, Rates, Gini)),
        by_name(metric("concordance", "Concordance", Higher, Risks, Concordance)),
        metric("accuracy", "Accuracy", Higher, Risks, Mean(Score::Accuracy)),
        metric("sensitivity", "Sensitivity", Higher, Risks, Mean(Score::Sensitivity)),
        metric("specificity", "Specificity", Higher, Risks, Mean(Score::Specificity)),

        by_name(metric("ppv", "PPV", Higher, Risks, Mean(Score::Ppv))),
        by_name(metric("npv", "NPV", Higher, Risks, Mean(Score::Npv))),
        by_name(metric("net_benefit", "Net benefit", Higher, Risks, Mean(Score::NetBenefit))),
        test("hosmer_lemeshow", "Hosmer-Lemeshow", Events, Simple, Bins),
        test("spiegelhalter", "Spiegelhalter", Risks, Designs::All, Mean(Score::Spiegelhalter)),
        test("likelihood_ratio", "Likelihood ratio", Events, Simple, Line),
        test("kuiper", "Kuiper", All, Unclustered, Path),
        test("kolmogorov_smirnov", "Kolmogorov-Smirnov", All, Unclustered, Path),
        by_name(test("jeffreys", "Jeffreys", Events, Simple, Count)),
        by_name(test("binomial", "Binomial", Events, Simple, Count)),
    ]
};

impl Record {
    pub fn named(name: &str) -> Option<&'static Record> {
        CATALOGUE.iter().find(|record| record.name == name)
    }

    /// Whether two models differ in it by their squared errors.
    pub fn is_of_squares(&self) -> bool {
        self.part == Part::Mean(Score::SquaredGap) || self.role == Role::Difference
    }

    /// Whether a database can supply what it needs, in one scan or in several.
    pub fn is_summable(&self) -> bool {
        let is_fitted = matches!(self.part, Part::Offset | Part::Line) && self.role != Role::Test;
        is_fitted || self.part == Part::Path || self.part.is_from_sums()
    }

    /// Whether its mean over the classes says anything of a classifier.
    pub fn averages_over_classes(&self) -> bool {
        self.better != Better::NearerZero && self.part != Part::Mean(Score::Accuracy)
    }
}

impl Part {
    /// Whether sums over the cases are enough, without a sort or a fit.
    pub fn is_from_sums(self) -> bool {
        matches!(
            self,
            Part::Mean(_) | Part::InTheLarge | Part::ScaledBrier | Part::Count | Part::Bins
        )
    }

    pub fn uses_threshold(self) -> bool {
        matches!(self, Part::Mean(score) if score.shape() == Shape::Share || score == Score::NetBenefit)
    }

    /// Whether, for a classifier's confidence, it would be mistaken for the classifier's own.
    pub fn misleads_of_confidence(self) -> bool {
        let is_of_ranks = matches!(self, Part::Auc | Part::Concordance | Part::Decomposition);
        is_of_ranks
            || self == Part::ScaledBrier
            || (self.uses_threshold() && self != Part::Mean(Score::Accuracy))
    }

    /// The scores whose sums it needs.
    pub fn scores(self) -> Vec<Score> {
        match self {
            Part::Mean(Score::Spiegelhalter) => vec![Score::Spiegelhalter, Score::Prediction],
            Part::Mean(score) => vec![score],
            Part::InTheLarge => vec![Score::Outcome, Score::Prediction, Score::Gap],
            Part::Count => vec![Score::Outcome, Score::Prediction],
            Part::Path => vec![Score::Prediction],
            Part::ScaledBrier => vec![Score::EventLoss, Score::OtherLoss],
            _ => Vec::new(),
        }
    }
}
