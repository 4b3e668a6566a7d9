use super::*;
use std::collections::BTreeSet;

const STRING: &str = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";

#[test]
fn arguments_go_before_scopes_and_the_own_name_stays() {
    let name = format!(
        "void json::v3::detail::serializer<json::v3::basic_json<std::map, {STRING} > >::dump<int>({STRING} const&, bool)'2"
    );
    for (room, expected) in [
        (90, "json::v3::detail::serializer<basic_json<map, string > >::dump<int>(string const&, bool)'2"),
        (70, "json::v3::detail::serializer<…>::dump<…>(string const&, bool)'2"),
        (45, "json::v3::detail::serializer<…>::dump<…>(…)'2"),
        (32, "…::serializer<…>::dump<…>(…)'2"),
        (20, "serializer::dump'2"),
        (8, "dump'2"),
    ] {
        assert_eq!(label(&name, room), expected);
    }
}

#[test]
fn rust_names_operators_and_addresses_stay_legible() {
    let from_iter = "<alloc::vec::Vec<u8> as core::iter::traits::collect::FromIterator<u8>>::from_iter";
    for (name, room, expected) in [
        (from_iter, 50, "<Vec<u8> as FromIterator<u8>>::from_iter"),
        (from_iter, 20, "Vec::from_iter"),
        ("my_crate::parser::Parser<T>::run::{{closure}}", 24, "Parser::run::{{closure}}"),
        ("core::slice::sort::quicksort::<u64, core::cmp::Less>", 26, "…::sort::quicksort::<…>"),
        ("std::basic_ostream<char>::operator<<(unsigned long long)", 28, "basic_ostream::operator<<"),
        ("0x00000000000011c8", 10, "0x11c8"),
    ] {
        assert_eq!(label(name, room), expected);
    }
}

#[test]
fn names_that_would_look_alike_say_where_they_differ() {
    let names =
        ["float", "double"].map(|kind| format!("void shop::Catalog::render<std::vector<{kind}, {STRING} > >(int)"));
    let labels = Labeller::new(names.iter().map(String::as_str)).labels(|_| 36);
    assert_eq!(labels, ["shop::Catalog::render<…>(…) ‹float›", "shop::Catalog::render<…>(…) ‹double›"]);
}

#[test]
fn no_two_names_share_a_label_and_each_fits() {
    let pieces = ["a", "é", "Vec", "::", "<", ">", "(", ")", ", ", " ", "'", "2", "operator", "{", "}", "0x", "&", "-"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut name = || (0..rng.usize(1..30)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let names: BTreeSet<_> = (0..20).map(|_| name()).collect();
        let room = rng.usize(12..40);
        let labels = Labeller::new(names.iter().map(String::as_str)).labels(|_| room);
        assert!(labels.iter().all(|label| label.width() <= room), "{labels:?}");
        assert_eq!(BTreeSet::from_iter(&labels).len(), names.len(), "{labels:?}");
    }
}
