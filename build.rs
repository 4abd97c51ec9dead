use std::env::var;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The catalog is compiled in, and cargo would not notice a new file in it.
    println!("cargo::rerun-if-changed=pkgs");
    println!("cargo::rerun-if-changed=launcher");

    let launcher = Path::new(&var("OUT_DIR")?).join("launcher");
    if var("CARGO_CFG_TARGET_ARCH")? != "x86_64" {
        #[expect(clippy::disallowed_methods, reason = "a build script has no `fs_err`")]
        return Ok(std::fs::write(launcher, "")?);
    }
    let codegen = [
        "opt-level=2",
        "panic=abort",
        "lto",
        "strip=symbols",
        "relocation-model=static",
        // It stays mapped, so it lies far from where the program that it starts may be linked.
        "link-args=-nostdlib -static -Wl,-Ttext-segment=0x7e000000 -Wl,--build-id=none",
    ];
    let mut rustc = Command::new(var("RUSTC")?);
    rustc
        .args(["launcher/main.rs", "--edition=2024", "--target", &var("TARGET")?, "-o"])
        .arg(launcher);
    rustc.args(codegen.map(|option| format!("-C{option}")));
    // rustc would otherwise choose lld, which has another option for the address, or add musl's start.
    let is_gnu = var("CARGO_CFG_TARGET_ENV")? == "gnu";
    rustc.arg(if is_gnu { "-Clinker-features=-lld" } else { "-Clink-self-contained=no" });
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.status()?.success() { Ok(()) } else { Err("cannot compile the launcher".into()) }
}
