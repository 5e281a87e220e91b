//! Indexes, queries and cursors.

mod samples;

mod cursors;
mod indexes;
mod large_transactions;
mod operands;
mod order;
mod random;
mod real_data;
mod sorted_runs;
mod text;
mod totals;
