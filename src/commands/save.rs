//! Writes the files that subcommands make from profiles.

use crate::profiling::Destination;
use nix::sys::stat::{Mode, umask};
use report::Error;
use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Replaces the file at `path` as a whole, unless it is one of `inputs`. `-` is standard output.
pub fn save<'a>(
    path: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    if path.as_os_str() == "-" {
        return super::answer::print(write);
    }
    if let Ok(target) = path.canonicalize()
        && inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        return Err(Error::Refused(format!("writing {} would replace the input; name another file", path.display())));
    }
    let destination = Destination::at(path.into());
    let written = destination.replace(|file| {
        // Unlike a profile, these files are made to be passed on, as by a web server or a CI runner.
        if matches!(destination, Destination::File(_)) {
            let _ = file.set_permissions(usual_permissions());
        }
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| out.flush())
    });
    written.map(drop).map_err(|error| Error::Refused(destination.failure(&error)))
}

fn usual_permissions() -> Permissions {
    let mask = umask(Mode::all());
    umask(mask);
    Permissions::from_mode(0o666 & !mask.bits())
}
