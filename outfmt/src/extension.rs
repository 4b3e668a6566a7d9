//! What rgrind records beyond the callgrind format. Other readers see comments.
//!
//! Each line is `#rgrind1`, a keyword and numbers, then any texts, each after a tab. The `1` is the version.
//!
//! ```text
//! #rgrind1 build SIZE MODIFIED <tab> BUILD-ID <tab> OBJECT
//! #rgrind1 function <tab> OBJECT <tab> FILE <tab> NAME        numbered from 1, for the lines below
//! #rgrind1 stack PARENT FUNCTION COSTS...                     numbered from 1; a root's parent is 0
//! #rgrind1 timeline INTERVAL
//! #rgrind1 sample END FUNCTION COSTS...
//! #rgrind1 data BYTES BLOCKS COSTS... <tab> KIND <tab> NAME
//! #rgrind1 lines LINE HASH LINE HASH... <tab> FILE
//! #rgrind1 inlined LINE ADDRESS DISTANCE... <tab> OBJECT <tab> FILE <tab> FUNCTION
//! #rgrind1 location ADDRESS LINE <tab> OBJECT <tab> FILE <tab> FUNCTION        numbered from 1
//! #rgrind1 caller PARENT LOCATION                             numbered from 1; a root's parent is 0
//! #rgrind1 blocks CALLER BYTES BLOCKS... <tab> ALLOCATOR      total, at peak, at end, most, short-lived, grown
//! #rgrind1 live PEAK-TIME TIME BYTES HIGHEST TIME BYTES HIGHEST...
//! #rgrind1 shared PID LINE THREAD LOCATION BYTES WRITES FALSE TRUE [OFFSET] <tab> DATA
//! ```

use callgraph::profile::DataKind;

/// How the lines of every version begin.
pub const FAMILY: &str = "#rgrind";

/// How the lines of this version begin.
pub const PREFIX: &str = "#rgrind1 ";

pub const DATA_KINDS: [DataKind; 5] =
    [DataKind::Global, DataKind::Stack, DataKind::Heap, DataKind::File, DataKind::Other];

/// The word for `kind` in files and reports.
pub fn data_kind_name(kind: DataKind) -> &'static str {
    match kind {
        DataKind::Global => "global",
        DataKind::Stack => "stack",
        DataKind::Heap => "heap",
        DataKind::File => "file",
        DataKind::Other => "other",
    }
}
