//! What a manifest adds to a [`Problem`](super::Problem), whose shape is released.

use std::collections::{BTreeMap, BTreeSet};

use uv_normalize::PackageName;
use uv_pep440::Version;
use uv_pep508::{MarkerEnvironment, Requirement};

use crate::names::platform::MajorMinor;
use crate::resolve::cuda_builds::CudaBuilds;

#[derive(Clone, Default)]
pub(crate) struct Policy {
    /// Whether pre-releases compete as equals, as with pip's `--pre`.
    pub pre_releases: bool,
    /// What takes the place of any project's need for each of these. `None` drops the need.
    pub overrides: BTreeMap<PackageName, Option<Requirement>>,
    /// The newest CUDA that the target's driver supports.
    pub cuda: Option<(MajorMinor, CudaBuilds)>,
    /// The other versions in which conda could hold each of its projects.
    pub conda_alternatives: BTreeMap<PackageName, BTreeSet<Version>>,
    /// Those of conda's projects that may have a version of the index, where conda has none that fits.
    pub replaceable: BTreeSet<PackageName>,
    /// Whether to refuse an sdist where another Python would have a wheel.
    pub wheels_only: bool,
}

impl Policy {
    /// What a project gets that asks for `requirement`. An override with a marker holds only there.
    pub fn overridden(
        &self,
        requirement: &Requirement,
        markers: &MarkerEnvironment,
    ) -> Option<Requirement> {
        let versions = match self.overrides.get(&requirement.name) {
            Some(None) => return None,
            Some(Some(instead)) if instead.evaluate_markers(markers, &[]) => {
                &instead.version_or_url
            }
            Some(Some(_)) | None => &requirement.version_or_url,
        };
        Some(Requirement { version_or_url: versions.clone(), ..requirement.clone() })
    }

    /// The CUDA that this version is built for, if that is newer than the target's. A driver runs
    /// what is built for any release of its own major version.
    pub fn too_new_cuda(&self, project: &PackageName, version: &Version) -> Option<u32> {
        let (MajorMinor(supported, _), rules) = self.cuda.as_ref()?;
        rules.major_of_wheel(project, version).filter(|needed| needed > supported)
    }
}
