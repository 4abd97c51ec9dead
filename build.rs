fn main() {
    // The catalog is compiled in, and cargo would not notice a new file in it.
    println!("cargo::rerun-if-changed=pkgs");
}
