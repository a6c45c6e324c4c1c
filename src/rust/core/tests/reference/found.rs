//! The core's results as named numbers.

use std::collections::BTreeMap;

use calibins_core::{BinRow, Curve, Law, Report, Request};

use crate::fixture::is_close;

/// By subject and field. A table's field has a value for each row.
#[derive(Default, Debug)]
pub struct Found(pub BTreeMap<(String, String), Vec<f64>>);

impl Found {
    pub fn get(&self, subject: &str, field: &str) -> &[f64] {
        self.0.get(&(subject.into(), field.into())).map_or(&[], |values| values)
    }

    pub fn add(&mut self, subject: &str, fields: &[(&str, &[f64])]) {
        for &(field, values) in fields {
            self.0.entry((subject.into(), field.into())).or_default().extend(values);
        }
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Found, tolerance: f64, label: &str) {
        assert!(!self.0.is_empty() && self.0.keys().eq(other.0.keys()), "{label}: other fields");
        for ((key, a), b) in self.0.iter().zip(other.0.values()) {
            assert!(is_close(a, b, tolerance), "{label} {key:?}: {a:?}, not {b:?}");
        }
    }

    fn add_law(&mut self, subject: &str, law: Law) {
        let fields: &[(&str, &[f64])] = match law {
            Law::Poisson { rate, size, df, .. } => {
                &[("rate", &[rate]), ("size", &[size]), ("df", &[df])]
            }
            Law::Unknown => &[],
            Law::Student { centre, error, df, skew, bounds, .. } => &[
                ("centre", &[centre]),
                ("error", &[error]),
                ("df", &[df]),
                ("skew", &[skew]),
                ("bounds", &[bounds.0, bounds.1]),
            ],
            Law::Stretched { centre, error, df, growth, .. } => &[
                ("centre", &[centre]),
                ("error", &[error]),
                ("df", &[df]),
                ("growth", &[growth.0, growth.1]),
            ],
            Law::Binomial { rate, size, df, of } => &[
                ("rate", &[rate]),
                ("size", &[size]),
                ("df", &[df]),
                ("of", &[of.origin, of.unit]),
            ],
            Law::Betas { low, high, df, of, .. } => &[
                ("limits", &[low.events, low.others, high.events, high.others]),
                ("df", &[df]),
                ("of", &[of.origin, of.unit]),
            ],
            Law::RootMeanSquare { square, bias, variance, growth, df } => &[
                ("square", &[square]),
                ("bias", &[bias.0, bias.1]),
                ("variance", &[variance]),
                ("growth", &[growth]),
                ("df", &[df]),
            ],
            Law::MeanAbsolute { bias, variance, error, df } => {
                &[("bias", &[bias]), ("variance", &[variance]), ("error", &[error]), ("df", &[df])]
            }
            Law::Jeffreys { cases, chance } | Law::AtLeast { cases, chance } => {
                &[("cases", &[cases]), ("chance", &[chance])]
            }
            Law::TwoSided { df } => &[("df", &[df])],
            Law::ChiSquare { df, simulated } => &[("df", &[df]), ("simulated", &[simulated])],
            Law::BrownianRange { shortfall, simulated }
            | Law::BrownianReach { shortfall, simulated } => {
                &[("shortfall", &[shortfall]), ("simulated", &[simulated])]
            }
        };
        self.add(subject, fields);
    }

    /// A statistic that was refused has no fields.
    pub fn add_report(&mut self, request: &Request, report: &Report) {
        for (record, estimate) in request.records.iter().zip(&report.estimates) {
            let Ok(estimate) = estimate else { continue };
            let (value, if_calibrated) = (estimate.value, estimate.if_calibrated);
            self.add(record.name, &[("value", &[value]), ("if_calibrated", &[if_calibrated])]);

            self.add_law(record.name, estimate.law);
        }
    }

    pub fn of_bins(rows: &[BinRow]) -> Found {
        let mut found = Found::default();
        for row in rows {
            let [low, high] = row.limits();
            found.add(
                "bins",
                &[
                    ("n", &[row.bin.moments.n]),
                    ("weight", &[row.bin.moments.weight]),
                    ("predicted", &[row.predicted]),
                    ("observed", &[row.observed]),
                    ("observed_total", &[row.observed_total]),
                    ("gap", &[row.gap]),
                    ("std_error", &[row.std_error]),
                    ("gap_error", &[row.gap_error]),
                    ("gap_sd", &[row.gap_sd]),
                    ("size", &[row.safe.size]),
                    ("error", &[row.safe.error]),
                    ("df", &[row.safe.df]),
                    ("textbook_size", &[row.textbook.size]),
                    ("textbook_df", &[row.textbook.df]),
                    ("skew", &[row.skew]),
                    ("events", &[row.followed.events]),
                    ("at_risk", &[row.followed.at_risk]),
                    ("limits", &[low.events, low.others, high.events, high.others]),
                ],
            );
        }
        found
    }

    /// Every eighth point, which keeps the fixtures small.
    pub fn add_curve(&mut self, curve: &Curve) {
        self.add("curve", &[("arc", &[curve.arc]), ("spline_df", &[curve.df as f64])]);
        for point in curve.points.iter().step_by(8) {
            let [low, high] = point.null_band;
            self.add(
                "curve",
                &[("predicted", &[point.predicted]), ("observed", &[point.observed])],
            );
            if point.predicted > 0.15 {
                self.add("curve", &[("null_low", &[low]), ("null_high", &[high])]);
            }
            self.add_law("curve", point.law);
        }
    }
}
