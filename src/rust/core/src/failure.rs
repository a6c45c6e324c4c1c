//! Why a whole call stops. The caller words the message.

use std::collections::TryReserveError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Interrupted,
    OutOfMemory,
    /// The values from `min` to `max` do not all lie within the edges of rule number `rule`.
    OutsideEdges {
        rule: usize,
        min: f64,
        max: f64,
    },
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<TryReserveError> for Failure {
    fn from(_: TryReserveError) -> Self {
        Failure::OutOfMemory
    }
}
