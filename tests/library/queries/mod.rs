//! Indexes, queries and cursors.

mod samples;

mod costs;
mod cursors;
mod groups;
mod indexes;
mod large_transactions;
mod nearest;
mod operands;
mod order;
mod random;
mod real_data;
mod sorted_runs;
mod text;
mod totals;
