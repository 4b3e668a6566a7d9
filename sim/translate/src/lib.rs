//! Rewrites x86-64 code so that it records its own execution, for rgrind.
