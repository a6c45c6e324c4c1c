//! Cases and settings, as `scenario()` in `tools/core-fixtures/cases.R` makes them from a name.

use calibins_core::{
    Answer, Censoring, Column, Fields, Numbers, Outcome, Question, Record, Request, Result, Rule,
    Sample, Smoother, Solver, Structure, Survey, Survival, CATALOGUE,
};

use crate::fixture::column;

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub outcome: Outcome,
    pub columns: Fields<Vec<f64>>,
    pub cluster: Option<Vec<i32>>,
}

impl Scenario {
    pub fn named(name: &str) -> Scenario {
        let mut scenario = Scenario::new(Outcome::EVENTS, &[], &[]);
        scenario.name = name.into();
        let has = |word: &str| scenario.has(word);
        let censoring =
            if has("modelled") { Censoring::OnTimeAndPrediction } else { Censoring::OnTime };
        let survival = Outcome::Survival(Survival { horizon: 1.0, censoring });
        let (outcome, p, y) = match name.split('.').next().unwrap() {
            "events" => (Outcome::EVENTS, "p", "y"),
            "rare" => (Outcome::EVENTS, "rare", "rare_y"),
            "classes" => (Outcome::EVENTS, "class_1", "class"),
            "amounts" if has("exposed") => {
                (Outcome::Amounts(calibins_core::Amounts { power: 1.5 }), "cost", "amount")
            }
            "amounts" => (AMOUNTS, "cost", "amount"),
            "survival" => (survival, "p", "ended"),
            "competing" => (survival, "p", "cause"),
            other => panic!("no outcome is called {other}"),
        };
        let forms = ["untied", "certain", "zeros", "ones"];
        let p = forms.into_iter().find(|form| has(form)).unwrap_or(p);
        let weight = if has("by_outcome") { format!("weight_by_{y}") } else { "weight".into() };
        let mut columns = Fields {
            outcome: Some(scenario.column(y)),
            weight: (!has("plain")).then(|| scenario.column(&weight)),
            time: (outcome == survival).then(|| scenario.column("time")),
            ..Fields::new(scenario.column(p))
        };
        if has("high") {
            columns.prediction.iter_mut().for_each(|p| *p *= 2.0);
        }
        if let (true, Some(times), Some(y)) =
            (has("waves"), &mut columns.time, &mut columns.outcome)
        {
            let every_other = times.iter_mut().zip(y).skip(1).step_by(2);
            every_other
                .filter(|(time, _)| **time > 0.5)
                .for_each(|(time, y)| (*time, *y) = (0.5, 0.0));
        }
        let codes = || scenario.column("cluster").iter().map(|&code| code as i32).collect();
        let cluster = has("clustered").then(codes);
        Scenario { outcome, columns, cluster, ..scenario }
    }

    /// Independent cases without weights.
    pub fn new(outcome: Outcome, p: &[f64], y: &[f64]) -> Scenario {
        let columns = Fields { outcome: Some(y.to_vec()), ..Fields::new(p.to_vec()) };
        Scenario { name: String::new(), outcome, columns, cluster: None }
    }

    pub fn has(&self, word: &str) -> bool {
        self.name.split('.').any(|own| own == word)
    }

    pub fn column(&self, name: &str) -> Vec<f64> {
        let is_cubed = self.has("wide") && ["cost", "rival_cost", "amount"].contains(&name);
        let has_zeros = self.has("zeros") && name.starts_with("class_");
        let read = |&value: &f64| match is_cubed {
            true => value.powi(3),
            false if has_zeros && value < 0.06 => 0.0,
            false => value,
        };
        column(name).iter().map(read).take(if self.has("few") { 45 } else { usize::MAX }).collect()
    }

    pub fn sample(&self) -> Sample<'_> {
        let ask: &(dyn Fn(Question) -> Result<Answer> + Sync) = match self.has("half") {
            true if self.has("by_outcome") => {
                &|question| stratified_variance(question, "weight_by_amount", 0.5)
            }
            true => &|question| stratified_variance(question, "weight", 0.5),
            false => &|question| stratified_variance(question, "weight", 0.0),
        };
        let survey = Survey { structure: Structure::Stratified, ask, is_part: false };
        Sample {
            cluster: self.cluster.as_deref(),
            survey: self.has("survey").then_some(survey),
            ..Sample::new(self.outcome, self.columns.map(|values| Column::Doubles(values)))
                .over(self.has("exposed").then(|| Column::Doubles(column("weight_by_y"))))
        }
    }

    /// What a repair reads: a column for each class, or the one prediction.
    pub fn predictions(&self) -> Vec<Vec<f64>> {
        match self.has("classes") {
            true => ["class_1", "class_2", "class_3"].map(|name| self.column(name)).to_vec(),
            false => vec![self.columns.logit.as_ref().unwrap_or(&self.columns.prediction).clone()],
        }
    }

    /// The same cases under the other model.
    pub fn rival(&self) -> Scenario {
        let mut rival = self.clone();
        let name = if self.has("amounts") { "rival_cost" } else { "rival" };
        rival.columns.prediction = self.column(name);
        rival
    }

    pub fn rule(&self) -> Rule<'static> {
        Rule::quantiles(match self.outcome {
            _ if self.has("few") => 3,
            _ if self.has("narrow") => 16,
            Outcome::Survival(_) => 4,
            _ => 8,
        })
    }

    pub fn smoother(&self) -> Smoother {
        let solver = if self.has("cox") { Solver::Cox } else { Solver::Regression };
        match (self.has("lowess"), self.has("isotonic")) {
            (true, _) => Smoother::Lowess,
            (_, true) => Smoother::Isotonic,
            _ => Smoother::Spline { df: 3, solver },
        }
    }

    /// The statistics that suit the outcome. The facade does not export the type that says so.
    pub fn suited(&self) -> Vec<&'static str> {
        let suits = |record: &&Record| match format!("{:?}", record.outcomes).as_str() {
            "Risks" => !self.outcome.is_real(),
            "Numbers" => self.outcome.is_real(),
            "Rates" => self.outcome.is_rate(),
            "Linked" => self.outcome.is_rate() || !self.outcome.is_real(),
            "Events" => self.outcome == Outcome::EVENTS && self.has("plain"),
            _ => true,
        };
        CATALOGUE.iter().filter(suits).map(|record| record.name).collect()
    }

    /// For those of the `subjects` that are statistics.
    pub fn request(&self, subjects: &[&str]) -> Request<'static> {
        let mut records: Vec<_> = subjects.iter().filter_map(|name| Record::named(name)).collect();
        records.sort_by_key(|record| record.name);
        records.dedup_by_key(|record| record.name);
        Request {
            records,
            rule: self.rule(),
            smoother: self.smoother(),
            threshold: 0.4,
            in_sample: self.has("in_sample"),
            of_classifier: false,
            details: true,
        }
    }
}

pub const AMOUNTS: Outcome = Outcome::Numbers(Numbers { bounds: (0.0, f64::INFINITY) });

/// Answers as the survey package would if this share of each stratum was `sampled`.
fn stratified_variance(question: Question, weights: &str, sampled: f64) -> Result<Answer> {
    let (strata, weights) = (column("stratum"), column(weights));
    let influences: Vec<_> = question.influences.chunks(question.rows.len()).collect();
    let (mut covariance, mut df) = (vec![0.0; influences.len().pow(2)], question.rows.len());
    for stratum in [1.0, 2.0, 3.0] {
        let n = strata.iter().filter(|&&own| own == stratum).count() as f64;
        let terms = |influences: &&[f64]| -> Vec<f64> {
            let rows = question.rows.iter().map(|&row| row as usize).zip(*influences);
            rows.filter(|(row, _)| strata[*row] == stratum)
                .map(|(row, u)| weights[row] * u)
                .collect()
        };
        let terms: Vec<_> = influences.iter().map(terms).collect();
        df -= usize::from(!terms[0].is_empty());
        for (k, sum) in covariance.iter_mut().enumerate() {
            let (a, b) = (&terms[k / terms.len()], &terms[k % terms.len()]);
            let products: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
            *sum += (n * products - a.iter().sum::<f64>() * b.iter().sum::<f64>()) / (n - 1.0);
        }
    }
    covariance.iter_mut().for_each(|sum| *sum *= 1.0 - sampled);
    Ok(Answer { covariance, df: df as f64 })
}
