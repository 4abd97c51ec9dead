//! Lists an export's packages as a CycloneDX 1.5 bill of materials.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::options::Options;
use super::subject::Subject;
use crate::binary::launcher::LOADER;
use crate::catalog::Catalog;
use crate::lock::{CondaPackage, Ecosystem};
use crate::os::disk::write_atomically;
use crate::plan::{Method, PackagePlan};
use crate::store::Store;

/// What a package URL must escape in each of its parts.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

impl Subject {
    /// It has no time and no serial number, so the same lock gives the same bytes. Returns how many
    /// packages it lists.
    pub(crate) fn write_sbom(
        &self,
        store: &Store,
        options: &Options,
        path: &Path,
    ) -> Result<usize> {
        let mut plan = self.plan(options)?;
        let is_installed_with_glibc = self
            .environments
            .values()
            .any(|environment| store.path(environment).join(LOADER).exists());
        if (self.adds_glibc || is_installed_with_glibc) && !plan.has_glibc() {
            plan.add_glibc(&Catalog::shipped_glibc(self.platform)?);
        }
        let packages = plan.closures.iter().flat_map(|closure| &closure.packages);
        let components: BTreeMap<_, _> = packages.map(component).collect();
        let name = self.blueprint.manifest.name.as_deref().unwrap_or("profile");
        let tool =
            json!({ "type": "application", "name": "mlpkg", "version": env!("CARGO_PKG_VERSION") });
        let bill = json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.5",
            "version": 1,
            "metadata": { "component": { "type": "application", "name": name }, "tools": { "components": [tool] } },
            "components": Value::from_iter(components.values().cloned()),
        });
        write_atomically(path, format!("{bill:#}\n").as_bytes())?;
        Ok(components.len())
    }
}

/// With its package URL, which is unique.
fn component(package: &PackagePlan) -> (String, Value) {
    let escape = |text| utf8_percent_encode(text, ESCAPED);
    let label = &package.derivation.label;
    let version = label.strip_prefix(&package.name).unwrap_or_default().trim_start_matches('-');
    let plain = |kind: &str| format!("pkg:{kind}/{}@{}", escape(&package.name), escape(version));
    let (name, url, sha256) = match &package.method {
        Method::Conda(file) | Method::Glibc(file) => {
            let CondaPackage { name, version, build, channel, subdir, sha256, .. } = &file.package;
            let [own_name, version, build, channel, subdir] =
                [name, version, build, channel, subdir].map(|part| escape(part));
            let url = format!(
                "pkg:conda/{own_name}@{version}?build={build}&channel={channel}&subdir={subdir}"
            );
            (name, url, Some(sha256))
        }
        Method::Wheel(wheel) => (&package.name, plain("pypi"), Some(&wheel.sha256)),
        Method::Build(_) if package.id().ecosystem == Ecosystem::Pypi => {
            (&package.name, plain("pypi"), None)
        }
        Method::Build(_) => (&package.name, plain("generic"), None),
    };
    let hashes = sha256.map(|hash| json!({ "alg": "SHA-256", "content": hash }));
    let component = json!({
        "type": "library", "bom-ref": url, "name": name, "version": version, "purl": url,
        "hashes": Value::from_iter(hashes),
    });
    (url, component)
}
