//! An image's configuration: what its layers are, and the variables that its processes start with.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::layer::Layer;
use crate::build::Builder;
use crate::catalog::CUDA_TABLE;
use crate::export::assemble::Needs;
use crate::export::sh::ROOT;
use crate::export::subject::Subject;
use crate::names::closure_id::ClosureId;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::variables::HOME_WORD;
use crate::recipes::variables::Variables;
use crate::store::MODIFIED;

/// Where the export lies in the image.
pub const PREFIX: &str = "/opt/profile";
/// Where Kubernetes' device plug-ins mount the driver, when NVIDIA's run time is not in use.
const MOUNTED_DRIVER: &str = "/usr/local/nvidia";

pub(crate) struct Image<'a> {
    pub builder: Builder<'a>,
    pub subject: &'a Subject,
    pub needs: &'a Needs,
    pub variables: &'a Variables,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct CudaTable {
    runtime_packages: Vec<String>,
}

impl Image<'_> {
    pub(super) fn config(&self, names: &[String], layers: &[Layer]) -> Result<Value> {
        let created = Timestamp::from_second(MODIFIED.into())?;
        let architecture = match self.subject.platform {
            Platform::Linux64 => "amd64",
            Platform::LinuxAarch64 => "arm64",
            Platform::LinuxPpc64le => "ppc64le",
        };
        let variables =
            self.environment()?.into_iter().map(|(name, text)| format!("{name}={text}"));
        let digests = layers.iter().map(|layer| format!("sha256:{}", layer.index.plain));
        let history = names.iter().map(|name| json!({ "created": created, "created_by": name }));
        Ok(json!({
            "created": created,
            "architecture": architecture,
            "os": "linux",
            "config": { "Env": Value::from_iter(variables), "Cmd": ["/bin/sh"] },
            "rootfs": { "type": "layers", "diff_ids": Value::from_iter(digests) },
            "history": Value::from_iter(history),
        }))
    }

    /// The profile's variables come last, so that `[env]` can change any of the others.
    fn environment(&self) -> Result<BTreeMap<String, String>> {
        let mut all = BTreeMap::new();
        let mut set = |name: &str, text: &str| all.insert(name.to_string(), text.to_string());
        set("LANG", "C.UTF-8");
        set("PATH", "/usr/local/bin:/usr/bin:/usr/sbin");
        // The export's scripts then leave the variables alone, so a container's own settings hold.
        set("MLPKG_EXPORT", PREFIX);
        let cuda = self.cuda(&toml::from_str(CUDA_TABLE)?);
        if cuda.is_some() || !self.needs.driver.is_empty() {
            set("NVIDIA_VISIBLE_DEVICES", "all");
            set("NVIDIA_DRIVER_CAPABILITIES", "compute,utility");
            set("LD_LIBRARY_PATH", &format!("{MOUNTED_DRIVER}/lib64:{MOUNTED_DRIVER}/lib"));
            set("PATH", &format!("/usr/local/bin:/usr/bin:/usr/sbin:{MOUNTED_DRIVER}/bin"));
        }
        if let Some(MajorMinor(major, minor)) = cuda {
            // From CUDA 11 on, any driver of the same major version will do.
            let minor = if major < 11 { minor } else { 0 };
            set("NVIDIA_REQUIRE_CUDA", &format!("cuda>={major}.{minor}"));
        }
        let mut own = Variables::default();
        own.extend(self.variables, |text| text.replace(ROOT, PREFIX));
        let mut own = own.resolve(|name| all.get(name).map(Into::into));
        // An image does not know its user. Its Python and its commands set these as they start.
        self.variables.naming(HOME_WORD).for_each(|name| drop(own.remove(&**name)));
        all.extend(own.into_iter().map(|(name, text)| (name, text.to_string_lossy().into())));
        Ok(all)
    }

    /// The version of the run time that the main closure holds, else of the manifest's target.
    fn cuda(&self, table: &CudaTable) -> Option<MajorMinor> {
        let main =
            self.subject.blueprint.lock.pins.closure(self.subject.platform, &ClosureId::Main)?;
        let patterns = || table.runtime_packages.iter().flat_map(|text| glob::Pattern::new(text));
        let is_runtime = |name| patterns().any(|pattern| pattern.matches(name));
        let packages = main.packages();
        let runtime = packages.iter().find(|package| is_runtime(package.id.name));
        runtime.and_then(|package| package.version.parse().ok()).or(main.request.cuda)
    }
}
