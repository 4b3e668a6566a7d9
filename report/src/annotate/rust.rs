//! The sources of Rust's own library, which debug information names `/rustc/COMMIT/library/...`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

pub const REMEDY: &str = "Rust's library sources are not installed; `rustup component add rust-src` installs them";

/// The commit of each installed compiler that has its sources, and the folder that holds their `library`.
static INSTALLED: LazyLock<Vec<(String, PathBuf)>> = LazyLock::new(|| {
    let home = env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".rustup")));
    let toolchains = home.and_then(|home| fs::read_dir(home.join("toolchains")).ok()).into_iter().flatten().flatten();
    let current = ask("rustc".as_ref(), "--print=sysroot").map(|root| (PathBuf::from("rustc"), root.trim().into()));
    let compilers = current.into_iter().chain(toolchains.map(|it| (it.path().join("bin/rustc"), it.path())));
    let describe = |(compiler, root): (PathBuf, PathBuf)| {
        let sources = Some(root.join("lib/rustlib/src/rust")).filter(|folder| folder.is_dir())?;
        let version = ask(compiler.as_os_str(), "-vV")?;
        Some((version.lines().find_map(|line| line.strip_prefix("commit-hash: "))?.to_owned(), sources))
    };
    compilers.filter_map(describe).collect()
});

fn ask(compiler: &OsStr, question: &str) -> Option<String> {
    // Without the variable, rustup would download any toolchain that the current folder asks for.
    let answer = Command::new(compiler).arg(question).env("RUSTUP_AUTO_INSTALL", "0").stdin(Stdio::null()).output();
    String::from_utf8(answer.ok().filter(|answer| answer.status.success())?.stdout).ok()
}

pub fn is_in_library(name: &str) -> bool {
    name.starts_with("/rustc/")
}

/// Where the file with this name is, if the compiler that it came with is installed with its sources.
pub fn find(name: &str) -> Option<PathBuf> {
    let (commit, rest) = name.strip_prefix("/rustc/")?.split_once('/')?;
    let folders = INSTALLED.iter().filter(|(installed, _)| installed == commit);
    folders.map(|(_, folder)| folder.join(rest)).find(|path| Path::is_file(path))
}
