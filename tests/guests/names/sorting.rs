// build: rustc -O -g
//! Methods, generic instances and closures, with most of their work inlined from the standard library.

mod words;

fn main() {
    let wide = words::Sorter((0..2000u64).map(|i| i * 7919 % 1000).collect());
    let narrow = words::Sorter((0..900u32).map(|i| i * 31 % 100).collect());
    println!("{} {} {}", wide.distinct(), narrow.distinct(), words::Lexer(1).next(&wide.0));
}
