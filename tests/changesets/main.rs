//! Changesets, their merges, and the undo histories that are made of them.

mod copies;
mod hostile;

mod damage;
mod merging;
mod random;
mod repeats;
mod rules;
mod undo;
