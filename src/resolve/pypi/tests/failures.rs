use super::*;

#[test]
fn a_clash_names_both_sides() {
    let message = python("3.7.5")
        .wheel("a-1", &["c<2"])
        .wheel("a-2", &["c<2"])
        .wheel("b-1", &["c>=2; os_name == 'posix'"])
        .wheels(&["c-1", "c-2", "d-1"])
        .fails(
            &["a", "b==1", "d"],
            &[
                "the manifest needs a",
                "the manifest needs b==1",
                "a 1 to 2 needs c<2",
                "b 1 needs c>=2",
            ],
        );
    assert!(message.starts_with("error: the PyPI requirements cannot be met for Python 3.7.5"));
}

#[test]
fn a_long_history_stays_short() {
    let publish = |index: Scenario, n| index.wheel(&format!("a-{n}"), &[&format!("b>={n}")]);
    (1..=50).fold(python("3.7.5"), publish).wheel("b-0", &[]).fails(
        &["a", "b==0"],
        &[
            "the manifest needs a",
            "the manifest needs b==0",
            "a 50 needs b>=50",
            "a 49 needs b>=49",
            "a 48 needs b>=48",
            "47 older versions of a would do no better",
        ],
    );
}

#[test]
fn a_missing_project_or_version_is_named() {
    let index = python("3.7.5").wheels(&["a-1", "a-2"]);
    index.fails(&["b"], &["the manifest needs b", "the index has no project called b"]);
    index.fails(&["a==3"], &["the manifest needs a==3", "the index has only a 2, 1"]);
}

#[test]
fn unusable_files_say_what_they_are_for() {
    for (file, reason) in [
        ("a-1-cp38-cp38-manylinux1_x86_64.whl", "has wheels only for cp38"),
        ("a-1-cp37-cp37m-win_amd64.whl", "has wheels only for win_amd64"),
        (
            "a-1-cp37-cp37m-manylinux_2_28_x86_64.whl",
            "has wheels only for glibc 2.28 or newer (the target has 2.17)",
        ),
        ("a-1.tar.gz", "has only an sdist, which mlpkg cannot build here"),
    ] {
        let expected = ["the manifest needs a", &format!("a 1 {reason}")];
        python("3.7.5").file(file, &[]).fails(&["a"], &expected);
    }
}

#[test]
fn versions_that_were_passed_over_say_why() {
    python("3.7.5")
        .wheel("a-1", &[])
        .yanked()
        .wheel("a-2", &[])
        .field("Requires-Python: >=3.8")
        .fails(
            &["a"],
            &[
                "the manifest needs a",
                "a 2 needs Python >=3.8",
                "a 1 is yanked, so only `==` selects it",
            ],
        );
}

#[test]
fn condas_part_is_named() {
    let message = python("3.7.5").conda("b", "1").wheel("a-1", &["b>=2"]).wheel("b-2", &[]).fails(
        &["a"],
        &["the manifest needs a", "a 1 needs b>=2", "conda's package py-b provides b 1"],
    );
    assert!(message.contains("hint: pin another version of py-b under [packages]"));
}

#[test]
fn a_constraints_part_is_named() {
    let index = python("3.7.5").wheels(&["a-1", "a-2"]).constraint("a<2");
    index.fails(&["a>=2"], &["the manifest needs a>=2", "a constraint allows only a<2"]);
}

#[test]
fn a_manifest_may_contradict_itself() {
    let index = python("3.7.5").wheels(&["a-1", "a-2"]);
    index.fails(&["a==1", "a==2"], &["the manifest needs a==1 and a==2"]);
}

#[test]
fn a_dependency_on_a_url_is_refused() {
    let message = python("3.7.5").wheel("a-1", &["b @ file:///b.zip"]).fails(&["a"], &[]);
    assert!(message.starts_with("error: a 1 needs b from a URL"), "{message}");
}
