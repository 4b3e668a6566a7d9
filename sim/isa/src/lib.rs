//! What an x86-64 instruction accesses and where it goes, for rgrind.
