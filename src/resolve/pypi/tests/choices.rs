use super::*;

#[test]
fn the_newest_usable_version_and_its_best_wheel_win() {
    let solution = python("3.7.5")
        .wheels(&["a-1", "a-2", "a-nonsense"])
        .file("a-2-cp37-cp37m-manylinux1_x86_64.whl", &[])
        .file("a-2-1-cp37-cp37m-manylinux1_x86_64.whl", &[])
        .file("a-2-cp37-cp37m-manylinux_2_28_x86_64.whl", &[])
        .file("a-3-cp38-cp38-manylinux1_x86_64.whl", &[])
        .file("a-4.tar.gz", &[])
        .gives(&["a"], &["a-2"]);
    assert_eq!(solution.projects[0].file.name, "a-2-1-cp37-cp37m-manylinux1_x86_64.whl");
}

#[test]
fn a_newer_sdist_beats_an_older_wheel_if_it_can_be_built() {
    let mut index = python("3.7.5").wheels(&["a-1", "b-1"]).file("a-2.tar.gz", &["b"]);
    index = index.file("b-1.zip", &[]);
    index.builds_sdists = true;
    let solution = index.gives(&["a"], &["a-2", "b-1"]);
    assert_eq!(solution.projects[1].file.name, "b-1-py2.py3-none-any.whl");

    index.from_source.insert("b".parse().unwrap());
    assert_eq!(index.gives(&["b"], &["b-1"]).projects[0].file.name, "b-1.zip");
}

#[test]
fn markers_describe_the_target() {
    let needs = ["old; sys_platform == 'linux2'", "new; python_version > '3.9'"];
    let index = |version| python(version).wheel("a-1", &needs).wheels(&["old-1", "new-1"]);
    index("2.7.15").gives(&["a", "absent; os_name == 'nt'"], &["a-1", "old-1"]);
    index("3.7.5").gives(&["a"], &["a-1"]);
    index("3.11.0").gives(&["a"], &["a-1", "new-1"]);
}

#[test]
fn requires_python_counts_on_the_page_and_in_the_metadata() {
    python("2.7.15")
        .wheel("a-1", &[])
        .row(|file| file.requires_python = Some(">=2.7.*".into()))
        .wheel("a-2", &[])
        .field("Requires-Python: >=3")
        .wheel("a-3", &[])
        .row(|file| file.requires_python = Some(">=3".into()))
        .gives(&["a"], &["a-1"]);
}

#[test]
fn of_two_rivals_the_first_stays_newest() {
    let index = python("3.7.5")
        .wheels(&["a-1", "b-1", "c-1", "c-2"])
        .wheel("a-2", &["c<2"])
        .wheel("b-2", &["c>=2"]);
    index.gives(&["a", "b"], &["a-2", "b-1", "c-1"]);
    index.gives(&["b", "a"], &["a-1", "b-2", "c-2"]);
}

#[test]
fn a_dependency_is_lowered_to_keep_its_dependent_new() {
    let index = python("3.7.5").wheels(&["a-1", "a-2", "b-1"]).wheel("b-2", &["a<2"]);
    index.gives(&["a", "b"], &["a-1", "b-2"]);
    assert!(!index.metadata_reads.lock().unwrap().iter().any(|read| read.starts_with("b-1")));
}

#[test]
fn a_pin_accepts_a_local_version() {
    let index = python("3.7.5").wheels(&["a-1.4.0+cu100", "a-1.4.0+cpu", "a-1.4.1"]);
    index.gives(&["a==1.4.0"], &["a-1.4.0+cu100"]);
    index.gives(&["a==1.4.0+cpu"], &["a-1.4.0+cpu"]);
}

#[test]
fn a_pre_release_must_be_named_or_the_only_match() {
    let index = python("3.7.5").wheels(&["a-1", "a-2rc1"]).wheel("b-1", &["a>=1b1"]);
    index.gives(&["a"], &["a-1"]);
    index.gives(&["a>=1b1"], &["a-2rc1"]);
    index.gives(&["a>1"], &["a-2rc1"]);
    index.gives(&["a", "b"], &["a-2rc1", "b-1"]);
}

#[test]
fn a_pre_release_is_no_way_out_of_a_clash() {
    python("3.7.5")
        .wheels(&["a-1", "b-2rc1", "c-1", "c-2"])
        .wheel("a-2", &["c>=2"])
        .wheel("b-1", &["c<2"])
        .gives(&["a", "b"], &["a-1", "b-1", "c-1"]);
}

#[test]
fn an_abandoned_version_invites_no_pre_release() {
    python("3.7.5")
        .wheels(&["b-1", "b-2rc1"])
        .wheel("a-1", &["b"])
        .wheel("a-2", &["b>=2rc1", "absent"])
        .gives(&["a"], &["a-1", "b-1"]);
}

#[test]
fn a_yanked_file_needs_a_pin_however_late_it_comes() {
    let index = python("3.7.5").wheels(&["a-1", "a-2"]).yanked().wheel("b-1", &["a==2"]);
    assert!(index.gives(&["a"], &["a-1"]).warnings.is_empty());
    let index = index.wheel("c-1", &["b"]).wheel("c-2", &["a>1"]);
    let solution = index.gives(&["c", "b"], &["a-2", "b-1", "c-2"]);
    assert_eq!(solution.warnings, ["a-2-py2.py3-none-any.whl is yanked: broken"]);
}

#[test]
fn extras_may_nest_and_refer_to_their_own_project() {
    let solution = python("3.7.5")
        .wheel("a-1", &["a[x_y]; extra == 'all'", "b[z]; extra == 'X.Y'", "d; extra == 'other'"])
        .wheel("b-1", &["c; extra == 'z'"])
        .wheels(&["c-1", "d-1"])
        .gives(&["a[all]"], &["a-1", "b-1", "c-1"]);
    let depends: Vec<Vec<_>> = solution
        .projects
        .iter()
        .map(|project| project.depends.iter().map(|name| name.as_str()).collect())
        .collect();
    assert_eq!(depends, [vec!["b"], vec!["c"], vec![]]);
}

#[test]
fn an_extra_follows_its_project_without_reading_other_versions() {
    let index = python("3.7.5")
        .wheel("a-1", &["c; extra == 'x'"])
        .wheels(&["a-2", "a-3", "c-1"])
        .wheel("b-1", &["a<2"]);
    index.gives(&["b", "a[x]"], &["a-1", "b-1", "c-1"]);
    assert_eq!(index.metadata_reads.lock().unwrap().len(), 3);
}

#[test]
fn unknown_extras_and_unreadable_requirements_warn() {
    let index = python("3.7.5").wheel("a-1", &["b (>=new)"]).field("Provides-Extra: empty");
    assert_eq!(
        index.gives(&["a[empty,typo]"], &["a-1"]).warnings,
        [
            "a-1-py2.py3-none-any.whl has invalid metadata, which is ignored: \
             `Requires-Dist: b (>=new)`",
            "a 1 has no extra `typo`"
        ]
    );
}

#[test]
fn condas_version_stays_unless_the_manifest_refuses_it() {
    let index = python("3.7.5")
        .conda("b", "1")
        .wheel("a-1", &["b"])
        .wheel("a-2", &["b>=2"])
        .wheel("b-1", &["absent"])
        .wheel("b-2", &[]);
    index.gives(&["a", "b"], &["a-1"]);
    index.gives(&["a", "b>=2"], &["a-2", "b-2"]);
}

#[test]
fn an_extra_of_a_conda_project_comes_from_the_index() {
    let index = python("3.7.5").wheel("a-1", &["absent", "b; extra == 'x'"]).wheel("b-1", &[]);
    let index = index.conda("a", "1");
    index.gives(&["a[x]"], &["b-1"]);
    let solution = index.conda("a", "2").gives(&["a[x]"], &[]);
    assert!(solution.warnings[0].starts_with("nothing is added for a[x]"));
}

#[test]
fn locked_versions_move_only_when_they_must() {
    let index = python("3.7.5")
        .wheel("a-1", &["b"])
        .yanked()
        .wheels(&["a-2", "b-1", "b-2", "c-1"])
        .wheel("c-2", &["b>=2"])
        .locked("a", "1")
        .locked("b", "1");
    index.gives(&["c", "a"], &["a-1", "b-1", "c-1"]);
    index.gives(&["c>=2", "a"], &["a-1", "b-2", "c-2"]);
}

#[test]
fn a_constraint_limits_but_does_not_add() {
    let index = python("3.7.5").wheels(&["a-1", "a-2", "b-1"]);
    index.constraint("a<2").constraint("b==1").gives(&["a"], &["a-1"]);
}

#[test]
fn later_uploads_can_be_excluded() {
    let day = |date: &str| format!("{date}T00:00:00Z").parse().ok();
    let mut index = python("3.7.5")
        .wheel("a-1", &[])
        .row(|file| file.uploaded = day("2019-01-01"))
        .wheel("a-2", &[])
        .row(|file| file.uploaded = day("2021-01-01"))
        .wheel("undated-1", &[]);
    index.exclude_newer = day("2020-01-01");
    let solution = index.gives(&["a", "undated"], &["a-1", "undated-1"]);
    assert_eq!(solution.warnings.len(), 1);
}

#[test]
fn projects_may_need_each_other() {
    let index = python("3.7.5").wheel("a-1", &["b", "a"]).wheel("a-2", &["b<2"]);
    index.wheel("b-1", &["a"]).wheel("b-2", &["a<2"]).gives(&["a", "b>=2"], &["a-1", "b-2"]);
}
