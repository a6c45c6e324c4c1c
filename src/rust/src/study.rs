//! The study of `new_study()` in R, as the core's.

use calibins_core::{
    memory, Amounts, Answer, Censoring, Column, Counts, Failure, Fields, Grouping, Losses, Numbers,
    Outcome, Question, Result, Runner, Sample, Structure, Study, Survey, Survival,
};
use extendr_api::prelude::*;

use crate::interrupts::keep_error;
use crate::read::Value;
use crate::threads::{run, run_answering};
use crate::write::{collect, doubles};

pub struct Input<'a> {
    pub series: Vec<Sample<'a>>,
    groups: Option<Grouping<'a>>,
    survey: Option<(Structure, Function)>,
    pub threads: i32,
}

pub fn outcome(input: &Value, horizon: Option<Value>) -> Outcome {
    match input.get("outcome").get("name").text().as_str() {
        "events" => Outcome::EVENTS,
        "numbers" => Outcome::Numbers(Numbers { bounds: input.get("bounds").bounds() }),
        "counts" => Outcome::Counts(Counts { power: input.get("about").get("power").number() }),
        "amounts" => Outcome::Amounts(Amounts { power: input.get("about").get("power").number() }),
        "survival" => Outcome::Survival(Survival {
            horizon: horizon.expect("a horizon").number(),
            censoring: match input.get("about").get("censoring").text().as_str() {
                "auto" => Censoring::OnTimeAndPrediction,
                "km" => Censoring::OnTime,
                other => panic!("no censoring `{other}`"),
            },
        }),
        other => panic!("no outcome `{other}`"),
    }
}

impl<'a> Input<'a> {
    pub fn new(input: &'a Robj) -> Self {
        let input = Value::new(input);
        let [along, weight, count, time, exposure] =
            ["along", "weights", "counts", "time", "exposure"]
                .map(|name| input.optional(name).map(|x| x.column()));
        let cluster = input.optional("cluster").map(|codes| codes.integers());
        let series = input.get("series").items().into_iter().map(|series| {
            let mut truth = series.optional("truth").map(|truth| truth.column());
            if let (Some(Column::Integers(codes)), Some(level)) =
                (truth, series.optional("event_code"))
            {
                let level = level.integers()[0];
                truth = Some(match series.optional("or_higher") {
                    Some(_) => Column::AtLeast { codes, level },
                    None => Column::Indicator { codes, level },
                });
            }
            let predictions = Fields::new(series.get("estimate").column());
            let logit = series.optional("logit").map(|logits| logits.column());
            let columns =
                Fields { logit, outcome: truth, along, weight, count, time, ..predictions };
            let only = |labels: Value<'a>| (labels.integers(), series.get("class").integers()[0]);
            Sample {
                cluster,
                usable: series.optional("usable").map(|mask| mask.bytes()),
                losses: series.optional("losses").map(|values| Losses::new(values.doubles())),
                only: series.optional("top_labels").map(only),
                ..Sample::new(outcome(&input, series.optional("horizon")), columns).over(exposure)
            }
        });
        let groups = input.optional("groups").map(|groups| Grouping {
            codes: groups.get("codes").integers(),
            lookup: groups.get("lookup").integers(),
            count: groups.get("size").count(),
        });
        let survey = input.optional("survey").map(|survey| {
            let structure = match survey.get("structure").text().as_str() {
                "independent" => Structure::Independent,
                "stratified" => Structure::Stratified,
                "clustered" => Structure::Clustered,
                other => panic!("no structure `{other}`"),
            };
            (structure, survey.get("variance").function())
        });
        Input {
            series: series.collect(),
            groups,
            survey,
            threads: input.get("threads").count() as i32,
        }
    }

    pub fn rows(&self) -> usize {
        self.series[0].span()
    }

    pub fn values(&self) -> usize {
        self.rows().saturating_mul(self.series.len())
    }

    /// Runs `job`, which takes about `work` cheap steps, on the study.
    pub fn run<T: Send>(
        &self,
        work: usize,
        job: impl FnOnce(&Study, Runner) -> Result<T> + Send,
    ) -> Result<T> {
        let (series, groups) = (&self.series, self.groups);
        let start = move |survey: Option<Survey>, runner: Runner| {
            let series =
                memory::collect(series.iter().map(|sample| Sample { survey, ..sample.clone() }))?;
            job(&Study { series, groups }, runner)
        };
        match self.survey {
            None => run(self.threads, work, |runner| start(None, runner)),
            Some((structure, ref variance)) => run_answering(
                self.threads,
                |question| put_to(variance, question),
                |ask, runner| start(Some(Survey { structure, ask, is_part: false }), runner),
            ),
        }
    }
}

/// `variance` is the function of `survey_variance()` in R, which returns the condition of a failure.
fn put_to(variance: &Function, question: Question) -> Result<Answer> {
    let rows = collect(question.rows.len(), question.rows.iter().map(|&row| row as i32 + 1))?;
    let shares = question.shares.as_deref().map(doubles).transpose()?.unwrap_or_default();
    let reply = variance.call(pairlist!(
        rows = rows,
        influences = doubles(&question.influences)?,
        shares = shares
    ));
    let found = reply.map_err(|_| Failure::Survey)?;
    let reply = Value::new(&found);
    match reply.optional("covariance") {
        Some(found) => {
            Ok(Answer { covariance: found.doubles().to_vec(), df: reply.get("df").number() })
        }
        None if found.inherits("interrupt") => Err(Failure::Interrupted),
        None => {
            keep_error(found.clone());
            Err(Failure::Survey)
        }
    }
}
