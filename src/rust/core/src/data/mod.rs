//! The caller's columns, and the ways in which the algorithms read them.

mod ahead;
mod cases;
mod column;
mod combined;
mod dealt;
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

pub use ahead::{Ahead, Streams};
pub use cases::{Cases, Clusters};
pub use column::{blocks, Column, Rows, BLOCK, MISSING_INTEGER};
pub use combined::Operation;
pub use dealt::Dealt;
pub use fields::{Block, Fields, ONES};
pub use sample::{Gaps, Sample};
pub use study::{Grouping, Study, Task};
pub use survey::{Answer, Question, Survey};
