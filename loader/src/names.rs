//! Symbol names as people read them.

/// Longer names are shown mangled: demangling can take time and memory far beyond a name's length.
const LONGEST_MANGLED: usize = 64 << 10;

/// Demangles a C++ name with its parameters, or a Rust name without its hash. Any `@version` stays.
pub fn demangle(mangled: &[u8]) -> String {
    let text = crate::to_text(mangled);
    if text.len() > LONGEST_MANGLED || !(text.starts_with("_Z") || text.starts_with("_R")) {
        return text;
    }
    let (name, version) = text.split_at(text.find('@').unwrap_or(text.len()));
    // A C++ variable in a namespace is mangled as in Rust's older scheme, except that it has no hash.
    let rust = rustc_demangle::try_demangle(name).ok().filter(|_| name.starts_with("_R") || name.contains("17h"));
    match rust {
        Some(rust) => format!("{rust:#}{version}"),
        None => crate::itanium::demangle(name).map_or_else(|| text.clone(), |cpp| cpp + version),
    }
}

/// Whether this mangled name is one of those that profiles show as `(below main)`.
pub fn is_below_main(mangled: &[u8]) -> bool {
    matches!(mangled, b"_start" | b"__libc_start_main" | b"__libc_start_call_main")
}

/// Whether this is `f.cold`, `f.cold.1` or `f.isra.0.cold`.
pub(crate) fn is_cold(mangled: &[u8]) -> bool {
    let Some(start) = memchr::memrchr_iter(b'.', mangled).find(|&at| mangled[at..].starts_with(b".cold")) else {
        return false;
    };
    // Rust's older scheme writes `a::cold` as `a..cold`.
    !mangled[..start].ends_with(b".") && matches!(mangled.get(start + ".cold".len()), None | Some(b'.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demangles_as_binutils_does() {
        for (mangled, expected) in [
            ("main", "main"),
            ("_Z", "_Z"),
            ("memcpy@@GLIBC_2.14", "memcpy@@GLIBC_2.14"),
            ("_Z3midi", "mid(int)"),
            ("_ZNK3Foo3barEv", "Foo::bar() const"),
            ("_ZN3Foo3barEi.cold", "Foo::bar(int) [clone .cold]"),
            ("_Z1fIiEvT_.isra.0", "void f<int>(int) [clone .isra.0]"),
            ("_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)@@GLIBCXX_3.4"),
            ("_ZN12_GLOBAL__N_15tableE", "(anonymous namespace)::table"),
            ("_ZThn8_N1B1fEv", "non-virtual thunk to B::f()"),
            ("_ZTv0_n24_N1B1fEv", "virtual thunk to B::f()"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
        ] {
            assert_eq!(demangle(mangled.as_bytes()), expected);
        }
    }

    #[test]
    fn recognises_cold_parts() {
        for name in ["f.cold", "f.cold.12", "f.isra.0.cold"] {
            assert!(is_cold(name.as_bytes()), "{name}");
        }
        for name in ["cold", "f.colder", "_ZN9a..cold..b3fooE"] {
            assert!(!is_cold(name.as_bytes()), "{name}");
        }
    }
}
