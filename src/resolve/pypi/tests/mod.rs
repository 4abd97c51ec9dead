//! Scenarios of tiny projects on an index in memory.

mod choices;
mod exhaustive;
mod failures;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use jiff::Timestamp;
use uv_pep508::Requirement;

use uv_normalize::PackageName;
use uv_pep440::Version;

use super::*;
use crate::error::render;
use crate::fetch::ProjectFile;
use crate::names::platform::{MajorMinor, Platform};

struct Scenario {
    target: Target,
    files: Vec<(PackageName, ProjectFile, String)>,
    constraints: Vec<Requirement>,
    installed: BTreeMap<PackageName, Installed>,
    preferred: BTreeMap<PackageName, Version>,
    exclude_newer: Option<Timestamp>,
    from_source: BTreeSet<PackageName>,
    builds_sdists: bool,
    metadata_reads: Mutex<Vec<String>>,
}

fn python(version: &str) -> Scenario {
    Scenario {
        target: Target {
            platform: Platform::Linux64,
            glibc: MajorMinor(2, 17),
            python: version.parse().unwrap(),
            abi: None,
        },
        files: Vec::new(),
        constraints: Vec::new(),
        installed: BTreeMap::new(),
        preferred: BTreeMap::new(),
        exclude_newer: None,
        from_source: BTreeSet::new(),
        builds_sdists: false,
        metadata_reads: Mutex::default(),
    }
}

impl Scenario {
    /// Publishes a pure wheel of a release such as `a-1.0`.
    fn wheel(self, release: &str, needs: &[&str]) -> Self {
        self.file(&format!("{release}-py2.py3-none-any.whl"), needs)
    }

    /// Publishes pure wheels that need nothing.
    fn wheels(self, releases: &[&str]) -> Self {
        releases.iter().fold(self, |scenario, release| scenario.wheel(release, &[]))
    }

    fn file(mut self, name: &str, needs: &[&str]) -> Self {
        let project = name.split('-').next().unwrap();
        let file = ProjectFile {
            name: name.into(),
            url: format!("file:///{name}").parse().unwrap(),
            sha256: None,
            size: None,
            requires_python: None,
            yanked: None,
            uploaded: None,
            has_metadata_file: false,
            metadata_sha256: None,
        };
        self.files.push((project.parse().unwrap(), file, format!("Name: {project}\n")));
        needs.iter().fold(self, |scenario, need| scenario.field(&format!("Requires-Dist: {need}")))
    }

    /// Adds a line to the last file's metadata.
    fn field(mut self, line: &str) -> Self {
        self.files.last_mut().unwrap().2 += &format!("{line}\n");
        self
    }

    /// Changes the last file's row on its page.
    fn row(mut self, change: impl FnOnce(&mut ProjectFile)) -> Self {
        change(&mut self.files.last_mut().unwrap().1);
        self
    }

    fn yanked(self) -> Self {
        self.row(|file| file.yanked = Some("broken".into()))
    }

    fn conda(mut self, project: &str, version: &str) -> Self {
        let conda_package = format!("py-{project}");
        let installed = Installed { version: version.parse().unwrap(), conda_package };
        self.installed.insert(project.parse().unwrap(), installed);
        self
    }

    fn locked(mut self, project: &str, version: &str) -> Self {
        self.preferred.insert(project.parse().unwrap(), version.parse().unwrap());
        self
    }

    fn constraint(mut self, text: &str) -> Self {
        self.constraints.push(parse_requirement(text).unwrap());
        self
    }

    fn solve(&self, requirements: &[&str]) -> Result<Solution> {
        let requirements: Vec<_> =
            requirements.iter().map(|text| parse_requirement(text).unwrap()).collect();
        let problem = Problem {
            target: &self.target,
            requirements: &requirements,
            constraints: &self.constraints,
            installed: &self.installed,
            preferred: &self.preferred,
            exclude_newer: self.exclude_newer,
            from_source: &self.from_source,
        };
        solve(&problem, &Policy::default(), self)?.map_err(|unmet| unmet.error)
    }

    #[track_caller]
    fn gives(&self, requirements: &[&str], expected: &[&str]) -> Solution {
        let solution = self.solve(requirements).unwrap();
        let releases =
            solution.projects.iter().map(|project| format!("{}-{}", project.name, project.version));
        assert_eq!(releases.collect::<Vec<_>>(), expected);
        solution
    }

    /// Checks the lines between the heading and the hints, and returns the whole message.
    #[track_caller]
    fn fails(&self, requirements: &[&str], expected: &[&str]) -> String {
        let message = render(&self.solve(requirements).unwrap_err());
        let lines: Vec<_> = message.lines().filter_map(|line| line.strip_prefix("  ")).collect();
        assert_eq!(lines, expected);
        message
    }
}

impl Index for Scenario {
    fn files(&self, project: &PackageName) -> Result<Option<Vec<ProjectFile>>> {
        let rows = self.files.iter().filter(|(name, ..)| name == project);
        let files: Vec<_> = rows.map(|(_, file, _)| file.clone()).collect();
        Ok((!files.is_empty()).then_some(files))
    }

    fn metadata(&self, _: &PackageName, file: &ProjectFile) -> Result<Vec<u8>> {
        self.metadata_reads.lock().unwrap().push(file.name.clone());
        Ok(self.files.iter().find(|(_, listed, _)| listed == file).unwrap().2.clone().into())
    }

    fn builds_sdists(&self) -> bool {
        self.builds_sdists
    }
}
