//! Link functions.

use crate::runner::vectorized;
use crate::{math, Result, Runner};

/// The scale on which predictions enter a fit, and on which the fit is linear.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Identity,
    Log,
    Logit,
    ComplementaryLogLog,
}

impl Link {
    #[inline(always)]
    pub fn apply(self, p: f64) -> f64 {
        match self {
            Link::Identity => p,
            Link::Log => math::ln(p),
            Link::Logit => math::logit(p),
            Link::ComplementaryLogLog => (-(-p).ln_1p()).ln(),
        }
    }

    #[inline(always)]
    pub fn invert(self, x: f64) -> f64 {
        match self {
            Link::Identity => x,
            Link::Log => math::exp(x),
            Link::Logit => math::expit(x),
            Link::ComplementaryLogLog => -(-math::exp(x)).exp_m1(),
        }
    }

    pub fn apply_all(self, p: &[f64], runner: Runner) -> Result<Vec<f64>> {
        let mut x = runner.tabulate(p.len(), |row| p[row])?;
        runner.fill(&mut x, |_, x| {
            vectorized(
                #[inline(always)]
                || match self {
                    Link::Logit => x.iter_mut().for_each(|x| *x = math::logit(*x)),
                    Link::Log => x.iter_mut().for_each(|x| *x = math::ln(*x)),
                    _ => x.iter_mut().for_each(|x| *x = self.apply(*x)),
                },
            );
            Ok(())
        })?;
        Ok(x)
    }
}
