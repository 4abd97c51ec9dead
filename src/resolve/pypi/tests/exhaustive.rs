//! Random small indexes, against a search of every combination.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const PROJECTS: usize = 4;
const VERSIONS: usize = 3;

/// A project, and the lowest and highest version wanted. Versions count from 1.
type Need = (usize, usize, usize);

fn needs(most: usize) -> impl Strategy<Value = Vec<Need>> {
    let need = (0..PROJECTS, 1..=VERSIONS, 0..VERSIONS);
    vec(need.prop_map(|(project, lowest, span)| (project, lowest, lowest + span)), 0..=most)
}

fn texts(needs: &[Need]) -> Vec<String> {
    needs.iter().map(|(project, low, high)| format!("p{project}>={low},<={high}")).collect()
}

/// `chosen` has a version for each project, or 0 to leave it out.
fn is_solution(chosen: [usize; PROJECTS], roots: &[Need], index: &[Vec<Vec<Need>>]) -> bool {
    let present = index.iter().zip(chosen).filter(|(_, version)| *version > 0);
    let needs = present.flat_map(|(releases, version)| &releases[version - 1]);
    needs.chain(roots).all(|&(project, low, high)| (low..=high).contains(&chosen[project]))
}

proptest! {
    #[test]
    fn a_solution_is_found_whenever_there_is_one(
        roots in needs(3),
        index in vec(vec(needs(2), VERSIONS), PROJECTS),
    ) {
        let mut scenario = python("3.7.5");
        for (project, releases) in index.iter().enumerate() {
            for (version, needs) in (1..).zip(releases) {
                scenario = scenario.wheel(&format!("p{project}-{version}"), &[]);
                for need in texts(needs) {
                    scenario = scenario.field(&format!("Requires-Dist: {need}"));
                }
            }
        }
        if let Ok(solution) = scenario.solve(&texts(&roots).iter().map(String::as_str).collect::<Vec<_>>()) {
            let chosen = std::array::from_fn(|project| {
                let name = format!("p{project}");
                let found = solution.projects.iter().find(|chosen| chosen.name.as_str() == name);
                found.map_or(0, |chosen| chosen.version.release()[0] as usize)
            });
            prop_assert!(is_solution(chosen, &roots, &index));
        } else {
            let base = VERSIONS + 1;
            for number in 0..base.pow(PROJECTS as u32) {
                let chosen = std::array::from_fn(|project| number / base.pow(project as u32) % base);
                prop_assert!(!is_solution(chosen, &roots, &index));
            }
        }
    }
}
