//! Installing, and what a failure leaves behind.

use crate::support::{PLACEHOLDER, SUBDIR, World, host_python};

#[test]
fn conda_packages_and_wheels_run_together() {
    let world = World::new();
    world.python().publish();
    let hello = world.conda("hello", "1.0").script("bin/hello", &format!("echo {PLACEHOLDER}"));
    hello.placeholder("bin/hello").tar_bz2().publish();
    let greet = world.wheel("greet", "2.0").file("greet.py", "def main(): print('hi')");
    greet.entry_point("greet = greet:main").publish();

    world.install("[packages]\npython = '*'\nhello = '1'\n[pypi]\ngreet = '*'").succeeds();
    assert_eq!(world.sh("greet"), "hi");
    assert_eq!(world.sh("hello"), world.sh("python -c 'import sys; print(sys.prefix)'"));
    assert!(world.profile().join(&host_python().site_packages).join("greet.py").is_file());
    assert!(world.read("mlpkg.lock").contains(SUBDIR));
}
