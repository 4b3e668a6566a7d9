//! The workloads' generated input files.

use fastrand::Rng;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// 100,000 lines of words, a few of them common and most rare.
pub fn write_words(path: &Path) -> io::Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut word = || {
        (0..rng.usize(2..=9))
            .map(|_| rng.choice("etaoinshrdlucmfwyp".as_bytes()).map(|&b| b as char).unwrap())
            .collect()
    };
    let words: Vec<String> = (0..20_000).map(|_| word()).collect();
    let mut file = BufWriter::new(File::create(path)?);
    for index in 1..=800_000 {
        let rank = (1.0 - rng.f64()).powf(-2.5) as usize;
        write!(file, "{}{}", words[rank % words.len()], if index % 8 == 0 { '\n' } else { ' ' })?;
    }
    file.flush()
}

/// C functions that keep an optimiser busy.
pub fn functions() -> String {
    let function = |n: u32| {
        let (cases, factor, shift, divisor) = (n % 5 + 4, n + 3, n % 7, n + 2);
        format!(
            "long f{n}(long *a, const char *s, int n) {{
                long sum = {n};
                for (int i = 0; i < n; i++)
                    switch (s[i] % {cases}) {{
                    case 0: sum += a[i] * {factor}; break;
                    case 1: for (int j = 0; j < i; j++) a[j] ^= sum >> {shift}; break;
                    case 2: sum = sum / {divisor} + a[n - i - 1]; break;
                    default: a[i] = sum--;
                    }}
                return sum;
            }}\n"
        )
    };
    (0..70).map(function).collect()
}

/// A source with 100 functions that nothing calls, and about 100 KiB of types and lines to describe them.
pub fn idle_unit() -> String {
    let function = |n: u32| {
        let fields: String = (0..50).map(|field| format!("long field_{field};")).collect();
        let sums: String = (0..10).map(|field| format!("s->field_{field} += s->field_{};\n", field + 1)).collect();
        format!("struct s{n} {{ {fields} }};\nstatic __attribute__((used)) void idle{n}(struct s{n} *s) {{\n{sums}}}\n")
    };
    (0..100).map(function).collect()
}
