//! Tells what is built for CUDA, by the rules of `pkgs/cuda-builds.toml`.

use anyhow::{Context, Result};
use rattler_conda_types::PackageName as CondaName;
use serde::Deserialize;
use uv_normalize::PackageName;
use uv_pep440::{LocalVersionSlice, Version};

use crate::catalog::CUDA_BUILDS;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct CudaBuilds {
    conda_dependencies: Vec<String>,
    pub conda_toolkits: Vec<String>,
    wheel_marks: Vec<String>,
    cpu_mark: String,
    versioned_as_cuda: Vec<PackageName>,
}

impl CudaBuilds {
    pub fn shipped() -> Result<Self> {
        toml::from_str(CUDA_BUILDS).context("cannot read the rules for CUDA builds")
    }

    /// Whether a conda package with this build and these dependencies is a GPU build.
    pub fn is_gpu_build(&self, build: &str, depends: &[String]) -> bool {
        let mut names =
            depends.iter().map(|spec| CondaName::normalized_name_from_matchspec_str(spec));
        names.any(|name| self.conda_dependencies.iter().any(|mark| *mark == name))
            || build.split('_').any(|part| self.major_in(part).is_some())
    }

    /// The major version of the CUDA that this version of a project is built for, if it says.
    pub fn major_of_wheel(&self, project: &PackageName, version: &Version) -> Option<u32> {
        if self.versioned_as_cuda.contains(project) {
            return version.release().first().and_then(|&major| major.try_into().ok());
        }
        let local = local_parts(version);
        let mut parts = project.as_str().split('-').skip(1).chain(local.iter().map(String::as_str));
        parts.find_map(|part| self.major_in(part))
    }

    pub fn is_cpu_wheel(&self, version: &Version) -> bool {
        local_parts(version).contains(&self.cpu_mark)
    }

    /// The digits run together: 92 is 9.2, and 12 and 121 are both of CUDA 12.
    fn major_in(&self, part: &str) -> Option<u32> {
        let is_version =
            |digits: &&str| digits.len() >= 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
        let mut rests = self.wheel_marks.iter().filter_map(|mark| part.strip_prefix(mark));
        let digits = rests.find_map(|rest| Some(rest.trim_end_matches('x')).filter(is_version))?;
        digits[..if digits.starts_with('1') { 2 } else { 1 }].parse().ok()
    }
}

fn local_parts(version: &Version) -> Vec<String> {
    match version.local() {
        LocalVersionSlice::Segments(segments) => segments.iter().map(ToString::to_string).collect(),
        LocalVersionSlice::Max => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::CudaBuilds;

    #[test]
    fn a_wheel_names_its_cuda_in_many_ways() {
        let rules = CudaBuilds::shipped().unwrap();
        for (project, version, major) in [
            ("nvidia-cudnn-cu12", "9.1", Some(12)),
            ("nvidia-cuda-runtime", "13.0.96", Some(13)),
            ("cupy-cuda11x", "13", Some(11)),
            ("jax-cuda13-plugin", "0.7", Some(13)),
            ("mxnet-cu92", "1.5", Some(9)),
            ("torch", "2.3.0+cu121", Some(12)),
            ("jaxlib", "0.4.7+cuda11.cudnn86", Some(11)),
            ("torch", "2.3.0+cpu", None),
            ("cu2qu", "1", None),
            ("nvidia-ml-py", "13.580", None),
        ] {
            let found = rules.major_of_wheel(&project.parse().unwrap(), &version.parse().unwrap());
            assert_eq!(found, major, "{project} {version}");
        }
    }
}
