//! Indexes, queries and cursors.

mod samples;

mod cursors;
mod indexes;
mod order;
mod random;
mod real_data;
