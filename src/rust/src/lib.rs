//! The R bindings. Each function converts its arguments, calls the core, and converts back. R has
//! checked the arguments already, and R words every failure.

mod bins;
mod input;
mod read;
mod threads;
mod write;

use extendr_api::prelude::*;

extendr_module! {
    mod calibins;
    use input;
    use bins;
}
