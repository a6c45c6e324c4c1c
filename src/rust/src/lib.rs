//! The R bindings. Each function converts its arguments, calls the core, and converts back. R has
//! checked the arguments already, and R words every failure.

mod bars;
mod benefit;
mod bins;
mod cumulative;
mod curves;
mod forecasts;
mod frame;
mod input;
mod interrupts;
mod keys;
mod pages;
mod read;
mod recalibrate;
mod reserve;
mod segments;
mod sensitivity;
mod statistics;
mod study;
mod threads;
mod tiers;
mod verdict;
mod write;

use extendr_api::prelude::*;

extendr_module! {
    mod calibins;
    use input;
    use keys;
    use bins;
    use tiers;
    use sensitivity;
    use statistics;
    use curves;
    use cumulative;
    use benefit;
    use forecasts;
    use verdict;
    use segments;
    use recalibrate;
}
