//! Tests of SQL over a store, a module for each scenario.
//!
//! Those named `data_…` need public data sets, in the folder that `SMOLSOUP_DATA` names.

mod generator;
mod twins;

mod chinook;
mod importing;
mod plans;
mod structs;
mod transactions;
mod undeclared;
