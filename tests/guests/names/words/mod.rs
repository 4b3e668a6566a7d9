//! Has the name of many files of the standard library.

pub struct Sorter<T>(pub Vec<T>);

impl<T: Ord + Clone> Sorter<T> {
    #[inline(never)]
    pub fn distinct(&self) -> usize {
        let mut items = self.0.clone();
        items.sort();
        items.dedup();
        items.len()
    }
}

pub struct Lexer(pub u64);

impl Lexer {
    #[inline(never)]
    pub fn next(&mut self, items: &[u64]) -> u64 {
        self.0 += items.iter().map(|item| std::hint::black_box(item * 3) % 1001).sum::<u64>();
        self.0
    }
}
