//! The caller's columns, and the ways in which the algorithms read them.

mod cases;
mod column;
pub mod direction;
mod exposure;
mod fields;
pub mod keys;
pub mod logits;
pub mod ordinal;
pub mod profile;
mod sample;
mod study;
mod survey;
pub mod top_label;
pub mod trials;

pub use cases::{Cases, Clusters};
pub use column::{blocks, Column, Rows, BLOCK, MISSING_INTEGER};
pub use fields::{Block, Fields, ONES};
pub use sample::Sample;
pub use study::{Grouping, Study, Task};
pub use survey::{Answer, Question, Survey};
