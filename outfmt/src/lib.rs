//! Reads and writes callgrind and cachegrind files, for rgrind.
