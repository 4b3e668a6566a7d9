//! Compiles the programs under `tests/guests`.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// For sources without a `// build:` line, which are assembly.
const FREESTANDING: &str = "gcc -nostdlib -static -g";

/// The path of a file or folder under `tests/guests`.
pub fn source(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests").join(name)
}

/// The executable made from a source under `tests/guests`.
pub fn guest(name: &str) -> PathBuf {
    build(&source(name))
}

/// The same, with more options for the compiler.
pub fn guest_with(name: &str, flags: &[&str]) -> PathBuf {
    build_with(&source(name), flags)
}

/// Compiles a source as its first lines say: `// build: COMPILER OPTIONS`, and perhaps `// libs: OPTIONS`.
pub fn build(source: &Path) -> PathBuf {
    build_with(source, &[])
}

/// The same, with more options for the compiler. The result is kept until the source or a header changes.
pub fn build_with(source: &Path, flags: &[&str]) -> PathBuf {
    let text = fs::read_to_string(source).unwrap_or_else(|error| panic!("{}: {error}", source.display()));
    let mut hasher = DefaultHasher::new();
    (source, &text, flags, headers()).hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("guests/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join(".lock")).unwrap();
    lock.lock().unwrap();

    let program = folder.join(source.file_stem().unwrap());
    let built = folder.join(".built");
    if !built.exists() {
        compile(source, &text, flags, &program);
        File::create(built).unwrap();
    }
    program
}

fn compile(source: &Path, text: &str, flags: &[&str], program: &Path) {
    let setting = |key| text.lines().take(2).find_map(|line| line.strip_prefix(key));
    let mut compiler = setting("// build:").unwrap_or(FREESTANDING).split_whitespace();
    let mut command = Command::new(compiler.next().expect("a compiler after `// build:`"));
    command.args(compiler).arg("-o").arg(program).arg(source).args(flags);
    command.args(setting("// libs:").unwrap_or_default().split_whitespace());
    let output = command.env("CPATH", std::env::join_paths(header_folders()).unwrap()).output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
}

fn header_folders() -> [PathBuf; 2] {
    [source("include"), Path::new(env!("CARGO_MANIFEST_DIR")).join("client/include")]
}

fn headers() -> Vec<Vec<u8>> {
    let entries = header_folders().into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    entries.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}
