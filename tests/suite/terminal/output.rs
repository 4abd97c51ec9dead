//! Colour, `-q` and the prompt's mark.

use crate::support::World;

const ESCAPE: char = '\x1b';

#[test]
fn the_option_decides_on_colour_and_then_the_variables() {
    let world = World::new();
    world.conda("app", "1").publish();
    world.install("[packages]\napp = '*'").succeeds();
    for line in ["--help", "list --help", "list --bad", "add", "why missing", "list", "check"] {
        let has_colour = |option: &str, variables: &[&str]| {
            let run = world.mlpkg(line.split(' ').chain(option.split_whitespace()));
            let output = variables.iter().fold(run, |run, name| run.env(name, "1")).output();
            output.stdout.contains(ESCAPE) || output.stderr.contains(ESCAPE)
        };
        assert!(!has_colour("", &[]), "{line}");
        assert!(has_colour("", &["CLICOLOR_FORCE"]), "{line}");
        assert!(!has_colour("", &["CLICOLOR_FORCE", "NO_COLOR"]), "{line}");
        assert!(!has_colour("--color never", &["CLICOLOR_FORCE"]), "{line}");
        assert!(has_colour("--color=always", &["NO_COLOR"]), "{line}");
    }
    world.mlpkg(["list", "--json", "--color", "always"]).succeeds().json();
}

#[test]
fn a_programs_options_are_its_own() {
    let world = World::new();
    world.install("").succeeds();
    let run = world.mlpkg(["run", "echo", "-q", "-v", "--color", "sometimes"]);
    assert_eq!(run.succeeds().stdout, "-q -v --color sometimes\n");
}

#[test]
fn quiet_leaves_data_warnings_and_errors() {
    let world = World::new();
    world.conda("app", "1").publish();
    world.manifest("");
    assert_eq!(world.mlpkg(["install", "-q", "app"]).succeeds().stderr, "");
    world.manifest("");
    world.mlpkg(["-q", "list"]).succeeds().prints("app").says("warning: ");
    world.mlpkg(["-q", "install", "missing"]).fails().says("error: ");
}

#[test]
fn the_prompts_mark_has_no_hash_and_nothing_for_a_shell_to_run() {
    let world = World::new();
    for (manifest, options, mark) in [
        ("", "", "(project) "),
        ("name = 'vision'", "", "(vision) "),
        ("name = 'vision'\n[variants.gpu]", "--variant gpu", "(vision+gpu) "),
        ("name = '$(touch ran)'", "", "(project) "),
        ("name = 'vision'", "-p own -f mlpkg.toml", "(own) "),
    ] {
        world.manifest(manifest);
        let script = format!(
            "eval \"$(mlpkg hook bash)\"; mlpkg install {options}\n\
             mlpkg -q --color never activate {options}; printf %s \"$_mlpkg_mark\""
        );
        assert_eq!(world.command("bash").args(["-euc", &script]).succeeds().stdout, mark);
    }
}

#[test]
fn verbose_says_where_each_file_is_from_but_not_the_login() {
    let world = World::new();
    world.conda("app", "1").publish();
    let server = world.serve();
    world.use_mirror(&server.url().as_str().replace("://", "://me:hunter2@"));
    let channel = format!("{}/conda/conda-forge/linux-64", server.url().authority());
    world.manifest("[packages]\napp = '*'");
    world
        .mlpkg(["install", "-v"])
        .succeeds()
        .says(&format!("{channel}/repodata.json\n"))
        .says(&format!("{channel}/app-1-0.conda\n"))
        .never_says("hunter2");
    world.mlpkg(["update", "-v", "--offline"]).succeeds().says("Using the cached http://");
}
