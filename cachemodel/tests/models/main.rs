//! Each model against a naive twin on generated traces, and against figures known by construction.

mod generate;
mod geometry;
mod known;
mod naive;
mod twins;
