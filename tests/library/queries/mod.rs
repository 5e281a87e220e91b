//! Indexes, queries and cursors.

mod samples;

mod cursors;
mod indexes;
mod operands;
mod order;
mod random;
mod real_data;
mod text;
