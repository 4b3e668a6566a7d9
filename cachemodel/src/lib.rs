//! Cache, TLB and branch predictor models for rgrind.
