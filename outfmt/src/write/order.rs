//! An order for names and functions that follows their text, not the order in which they were met.

use callgraph::profile::{FunctionIndex, Name, Profile};

/// The alphabetical rank of every name and function of a profile.
pub struct Order {
    name_ranks: Vec<u32>,
    function_ranks: Vec<u32>,
    /// The functions by object, file and name.
    pub functions: Vec<FunctionIndex>,
}

impl Order {
    pub fn new(profile: &Profile) -> Self {
        let mut names: Vec<_> = profile.names.iter().map(|(name, text)| (beginning(text), text, name)).collect();
        names.sort_unstable();
        let name_ranks = ranks(names.iter().map(|(.., name)| name.index()));

        let mut functions: Vec<_> = (0..profile.functions.len() as u32).map(FunctionIndex).collect();
        functions.sort_by_cached_key(|index| {
            let function = &profile.functions[index.0 as usize];
            [function.object, function.file, function.name].map(|name| name_ranks[name.index()])
        });
        let function_ranks = ranks(functions.iter().map(|index| index.0 as usize));
        Self { name_ranks, function_ranks, functions }
    }

    pub fn name_count(&self) -> usize {
        self.name_ranks.len()
    }

    #[inline]
    pub fn of_name(&self, name: Name) -> u32 {
        self.name_ranks[name.index()]
    }

    #[inline]
    pub fn of_function(&self, function: FunctionIndex) -> u32 {
        self.function_ranks[function.0 as usize]
    }
}

/// A number that is in the order of the first few bytes of a text, and much quicker to compare.
fn beginning(text: &str) -> u128 {
    let mut bytes = [0; 16];
    bytes.iter_mut().zip(text.bytes()).for_each(|(to, byte)| *to = byte);
    u128::from_be_bytes(bytes)
}

/// Inverts a permutation.
fn ranks(sorted: impl ExactSizeIterator<Item = usize>) -> Vec<u32> {
    let mut ranks = vec![0; sorted.len()];
    for (rank, index) in sorted.enumerate() {
        ranks[index] = rank as u32;
    }
    ranks
}
