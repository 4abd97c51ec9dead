use crate::support::World;

const TASKS: &str = r#"
[env]
DATA = "{project}/data"
[tasks]
where = 'echo "$PWD" "$DATA"'
show = { run = "printf '[%s]'", after = ["first", "second"], description = "Show the arguments" }
first = "printf 1"
second = { run = "printf 2", after = ["first"] }
true = "echo task"
broken = "exit 7 # for now"
blocked = { run = "echo reached", after = ["broken"] }
"#;

fn world() -> World {
    let world = World::new();
    world.install(TASKS).succeeds();
    world
}

#[test]
fn a_task_runs_in_the_project_after_the_others_and_its_arguments_stay_text() {
    let world = world();
    world.write("inner/file", "");
    let project = world.project().display().to_string();
    let output =
        world.mlpkg(["run", "where"]).current_dir(world.project().join("inner")).succeeds();
    assert_eq!(output.stdout, format!("{project} {project}/data\n"));
    assert_eq!(
        world.prints(&["show", "a b", "$(id);", "*", "--", "-k"]),
        "12[a b][$(id);][*][--][-k]"
    );
}

#[test]
fn a_failed_task_stops_the_rest_with_its_status() {
    assert_eq!(world().mlpkg(["run", "blocked"]).exits(7).says("`broken`").stdout, "");
}

#[test]
fn a_comment_does_not_swallow_arguments_in_silence() {
    world().mlpkg(["run", "broken", "-k"]).fails().says("ends in a comment");
}

#[test]
fn a_task_wins_over_a_command_except_after_dashes() {
    let world = world();
    assert_eq!(world.prints(&["true"]), "task");
    assert_eq!(world.prints(&["--", "true"]), "");
}

#[test]
fn tasks_are_listed_and_need_no_install() {
    let world = world();
    world.manifest(&format!("{TASKS}new = 'echo fresh'"));
    world
        .mlpkg(["run"])
        .succeeds()
        .prints("new      echo fresh\n")
        .prints("show     Show the arguments\n");
    world.mlpkg(["run", "new"]).succeeds().prints("fresh").never_says("warning");
    world.mlpkg(["run", "shwo"]).fails().says("did you mean `show`?");
}

#[test]
fn a_wrong_task_is_shown_with_its_line() {
    let world = World::new();
    for (text, complaint) in [
        ("a = 7", "a command in quotes"),
        ("a = ''", "needs a command"),
        ("a = { cmd = 'x' }", "unknown field `cmd`"),
        ("a = { run = 'x', after = ['b'] }", "no task `b`"),
        ("a = { run = 'x', after = ['a'] }", "cycle: a > a"),
    ] {
        world.install(&format!("[tasks]\n{text}")).fails().says("line 2:").says(complaint);
    }
}
