//! A `python` package that really runs: the host's interpreter, with the prefix as its virtual
//! environment.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::World;
use super::conda::Conda;

pub struct HostPython {
    pub executable: String,
    /// `3.11.2`
    pub version: String,
    /// `3.11`
    pub series: String,
    /// `cp311`
    pub tag: String,
    /// `lib/python3.11/site-packages`
    pub site_packages: String,
}

pub fn host_python() -> &'static HostPython {
    static FOUND: LazyLock<HostPython> = LazyLock::new(|| {
        // The system's comes first, because the one on PATH may be in a home that others cannot read.
        let system = "/usr/bin/python3";
        let program = if Path::new(system).exists() { system } else { "python3" };
        let script = "import os, sys; print(os.path.realpath(sys.executable), *sys.version_info[:3], sep='\\n')";
        let output = Command::new(program).args(["-c", script]).output().expect("needs python3");
        let text = String::from_utf8(output.stdout).unwrap();
        let [executable, major, minor, patch] = text.lines().collect::<Vec<_>>()[..] else {
            panic!("python3 printed {text:?}")
        };
        HostPython {
            executable: executable.into(),
            version: format!("{major}.{minor}.{patch}"),
            series: format!("{major}.{minor}"),
            tag: format!("cp{major}{minor}"),
            site_packages: format!("lib/python{major}.{minor}/site-packages"),
        }
    });
    &FOUND
}

impl World {
    /// Has the version of [`host_python`], and a `site-packages` whose `.pth` files work.
    pub fn python(&self) -> Conda<'_> {
        let HostPython { executable, version, series, tag, site_packages } = host_python();
        let home = Path::new(executable).parent().unwrap().display();
        let real = format!("python{series}");
        // Python looks for `pyvenv.cfg` above the path that it is called by.
        let launcher =
            format!("#!/bin/bash\nexec -a \"$(readlink -f \"$0\")\" {executable} \"$@\"\n");
        self.conda("python", version)
            .field("build", format!("0_{tag}"))
            .executable(&format!("bin/{real}"), launcher)
            .symlink("bin/python", &real)
            .symlink("bin/python3", &real)
            .file("pyvenv.cfg", format!("home = {home}\ninclude-system-site-packages = false\n"))
            .file(&format!("lib/{real}/os.py"), "# Marks the standard library.\n")
            .file(&format!("include/{real}/Python.h"), "")
            .file(&format!("{site_packages}/README.txt"), "")
    }
}
