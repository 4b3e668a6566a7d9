//! Counts how many of some words are in a dictionary.

#[inline(never)]
fn count_known(dictionary: &[String], words: &[String]) -> usize {
    words.iter().filter(|word| dictionary.binary_search(word).is_ok()).count()
}

fn main() {
    let dictionary: Vec<String> = (1000..2000).map(|number| format!("w{number}")).collect();
    let words: Vec<String> = (0..500).map(|number| format!("w{}", number * 7)).collect();
    println!("{}", count_known(&dictionary, &words));
}
