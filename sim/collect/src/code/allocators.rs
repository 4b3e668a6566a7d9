//! The functions of known allocators, and what their arguments mean.

use loader::{Image, Symbol};

/// How large a new block is. Numbers are those of arguments, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Argument(usize),
    Product(usize, usize),
    /// That of the C string in it.
    Text,
}

/// What a function does with its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    New(Size),
    /// It replaces the block in an argument.
    Resize(usize, Size),
    /// It stores a block of its third argument's size through its first, and returns 0.
    Store,
    Free(usize),
    /// Rust calls it before each allocation, even if it has inlined the allocator.
    Announce,
}

/// These say whose function it is, and not what it does.
const PREFIXES: [&str; 6] = ["__libc_", "_rjem_", "je_", "mi_", "tc_", "__"];

impl Signature {
    pub fn of(symbol: Symbol) -> Option<Self> {
        symbol.aliases().find_map(Self::named)
    }

    /// Whether its result has to be looked up in the program's memory.
    pub fn needs_memory(self) -> bool {
        matches!(self, Self::Store | Self::New(Size::Text))
    }

    fn named(mangled: &[u8]) -> Option<Self> {
        use Size::{Argument, Product, Text};
        let name = str::from_utf8(mangled.split(|&byte| byte == b'@').next()?).ok()?;
        if let Some(operator) = name.strip_prefix("_Z") {
            // The forms for placement take a second pointer.
            return match operator.as_bytes() {
                [b'n', b'w' | b'a', b'm'] | [b'n', b'w' | b'a', b'm', b'R' | b'S', ..] => Some(Self::New(Argument(0))),
                [b'd', b'l' | b'a', b'P', b'v', rest @ ..] if rest != b"S_" => Some(Self::Free(0)),
                _ => None,
            };
        } else if let Some((_, function)) = name.rsplit_once("__rust_") {
            return Some(match function {
                "alloc" | "alloc_zeroed" => Self::New(Argument(0)),
                "realloc" => Self::Resize(0, Argument(3)),
                "dealloc" => Self::Free(0),
                _ => function.starts_with("no_alloc_shim").then_some(Self::Announce)?,
            });
        }
        let plain = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
        let is_mimalloc = name.starts_with("mi_");
        let is_extended = is_mimalloc || name.starts_with("tc_");
        // The first argument of these is one of mimalloc's heaps.
        let in_heap = plain.and_then(|plain| plain.strip_prefix("heap_")).filter(|_| is_mimalloc);
        let (function, first) = in_heap.map_or((plain.unwrap_or(name), 0), |function| (function, 1));
        let stem = if is_extended { stem(function) } else { function };
        Some(match stem {
            "malloc" | "valloc" | "pvalloc" | "mallocx" => Self::New(Argument(first)),
            "zalloc" | "newarray" | "alloc_new" if is_extended => Self::New(Argument(first)),
            "new" if is_extended && first == 0 => Self::New(Argument(0)),
            "calloc" => Self::New(Product(first, first + 1)),
            "mallocn" | "new_n" | "alloc_new_n" if is_mimalloc => Self::New(Product(first, first + 1)),
            "strdup" | "strndup" if is_mimalloc => Self::New(Text),
            "memalign" | "aligned_alloc" => Self::New(Argument(1)),
            "posix_memalign" => Self::Store,
            "realloc" | "reallocf" | "rallocx" => Self::Resize(first, Argument(first + 1)),
            "rezalloc" | "new_realloc" if is_mimalloc => Self::Resize(first, Argument(first + 1)),
            "reallocarray" => Self::Resize(0, Product(1, 2)),
            "reallocn" | "recalloc" if is_mimalloc => Self::Resize(first, Product(first + 1, first + 2)),
            "free" | "cfree" | "free_sized" | "free_aligned_sized" | "dallocx" | "sdallocx" => Self::Free(0),
            "delete" | "deletearray" if is_extended && first == 0 => Self::Free(0),
            _ => return None,
        })
    }
}

/// A name without the endings that only stand for further arguments.
fn stem(function: &str) -> &str {
    let endings = ["_at", "_nothrow", "_aligned", "_sized", "_size", "_small"];
    let stem = endings.iter().fold(function, |name, ending| name.strip_suffix(ending).unwrap_or(name));
    // `mi_malloc_size` asks for a size.
    if function.ends_with("_size") && stem != "free" { function } else { stem }
}

pub fn has_allocator(image: &Image) -> bool {
    image.functions().any(|function| matches!(Signature::of(function), Some(Signature::New(_))))
}

/// Whether Rust's global allocator is other than the standard one, which the compiler never inlines.
pub fn has_own_rust_allocator(image: &Image) -> bool {
    !image.functions().flat_map(Symbol::aliases).any(|name| name.ends_with(b"__rdl_alloc"))
}
