//! Sets `LIBRARY_VERSION` to the versions of Rayon and of the compiler, which results record.

use std::{env, error::Error, fs, process::Command};

fn locked_version<'a>(lock_file: &'a str, package: &str) -> Option<&'a str> {
    let (_, rest) = lock_file.split_once(&format!("name = \"{package}\"\nversion = \""))?;
    rest.split('"').next()
}

fn main() -> Result<(), Box<dyn Error>> {
    let lock_file = fs::read_to_string("Cargo.lock")?;
    let rayon = locked_version(&lock_file, "rayon").ok_or("Cargo.lock lacks rayon")?;
    let core = locked_version(&lock_file, "rayon-core").ok_or("Cargo.lock lacks rayon-core")?;
    let banner = String::from_utf8(Command::new(env::var("RUSTC")?).arg("-V").output()?.stdout)?;
    let rustc = banner
        .split_whitespace()
        .nth(1)
        .ok_or("rustc -V is silent")?;
    println!("cargo:rustc-env=LIBRARY_VERSION={rayon} (rayon-core {core}), rustc {rustc}");
    println!("cargo:rerun-if-changed=Cargo.lock");
    Ok(())
}
