//! The deterministic scheduler and virtual clock of rgrind.
