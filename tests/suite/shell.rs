//! The hook in a real bash. `prompt` does what bash does before it shows one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::World;

const PRELUDE: &str = r#"
eval "$(mlpkg hook bash)"
prompt() { eval "$PROMPT_COMMAND"; }
variables() { env | grep -av '^_=' | sort; }
is() { [[ $1 == "$2" ]] || { echo "line ${BASH_LINENO[0]}: got '$1', not '$2'" >&2; exit 1; }; }
"#;

/// With the profiles `a` and `b`, which each have the command `hello`, and a project that is not installed.
fn world() -> World {
    let world = World::new();
    for (name, version) in [("a", "1"), ("b", "2")] {
        world.conda("hello", version).script("bin/hello", &format!("echo {version}")).publish();
        let manifest = format!(
            "[packages]\nhello = '{version}'\n[env]\nWHO = '{name}'\nONLY_{name} = '1'\nCPATH = '/{name}'"
        );
        let file = world.write(format!("../{name}.toml"), manifest);
        world.mlpkg(["install", "-p", name, "-f"]).args([file]).succeeds();
    }
    world.manifest("[env]\nWHO = 'project'\n");
    world
}

/// What the script, which must succeed, says on stderr.
#[track_caller]
fn bash(world: &World, script: &str) -> String {
    world.command("bash").args(["-euc", &format!("{PRELUDE}{script}")]).succeeds().stderr
}

#[test]
fn deactivating_restores_set_empty_unset_and_unexported_variables() {
    let world = world();
    world.set_env("CPATH", OsStr::from_bytes(b"/caf\xe9::/a:$(touch ran)\n"));
    world.set_env("ONLY_a", "");
    let script = r#"
        WHO=unexported before=$(variables)
        mlpkg activate a
        is "$(hello) $WHO $ONLY_a" "1 a 1"
        mlpkg deactivate
        is "$(variables)" "$before"
        is "$WHO" unexported
        test ! -e ran
        mlpkg deactivate"#;
    assert_eq!(bash(&world, script), "warning: no profile is active\n");
}

#[test]
fn the_users_changes_outlast_an_install_and_deactivating() {
    let script = r#"
        path=$PATH
        mlpkg activate a
        PATH=/first:$PATH:/last WHO=me
        sed -i "s/hello = '1'/hello = '2'/; /ONLY/d" ../a.toml
        mlpkg install -p a
        is "$(hello) $WHO ${ONLY_a-gone} ${PATH%%:*}" "2 me gone /first"
        mlpkg deactivate
        is "$WHO $PATH" "me /first:$path:/last""#;
    bash(&world(), script);
}

#[test]
fn profiles_nest_without_mixing() {
    let script = r#"
        show='echo $(hello) $WHO ${ONLY_a-} $CPATH $PATH'
        in_b=$(mlpkg run -p b -- sh -c "$show")
        is "$(mlpkg run -p a -- mlpkg run -p b -- sh -c "$show")" "$in_b"
        mlpkg activate a
        in_a=$(variables)
        is "$(mlpkg run -p b -- sh -c "$show")" "$in_b"
        mlpkg activate b
        is "$(sh -c "$show")" "$in_b"
        (mlpkg deactivate; is "$WHO" a)
        bash -euc 'eval "$(mlpkg hook bash)"; mlpkg deactivate; test "$WHO" = a'
        mlpkg activate missing && exit 1
        is "$WHO" b
        mlpkg deactivate
        is "$(variables)" "$in_a""#;
    assert!(bash(&world(), script).contains("there is no profile `missing`"));
}

#[test]
fn a_prompt_follows_what_another_terminal_did_and_gc_spares_the_shell() {
    let script = r#"
        cd ..; PS1='$ '
        mlpkg activate a; prompt
        is "$PS1" '(a) $ '
        command mlpkg install -p a -f b.toml; prompt
        is "$(hello) $PS1" '2 (a) $ '
        second=${PATH%%:*}
        command mlpkg rollback -p a; prompt
        is "$(hello)" 1
        rm "$MLPKG_HOME"/{profiles/a,generations/a/*}; prompt
        is "${WHO-none} $PS1" 'none $ '
        mlpkg gc
        is "$("$second/hello")" 2"#;
    assert!(bash(&world(), script).contains("mlpkg: leaving `a`"));
}

#[test]
fn a_project_is_entered_only_while_it_is_allowed_and_installed() {
    let script = r#"
        reenter() { cd ..; prompt; is "${WHO-none}" none; cd project; prompt; }
        mlpkg install; prompt; is "${WHO-none}" none
        mlpkg allow; prompt; is "$WHO" project
        mkdir deep; cd deep; prompt; is "$WHO" project; cd ..
        mlpkg deactivate; prompt; is "${WHO-none}" none
        reenter; is "$WHO" project

        echo "NEW = '1'" >>mlpkg.toml; reenter; is "${WHO-none}" none
        mlpkg install; prompt; is "$NEW" 1
        mlpkg rollback; reenter; is "$WHO ${NEW-none}" "project none"

        mkdir pkgs; echo "description = 'x'" >pkgs/own.toml; reenter; is "${WHO-none}" none
        mlpkg allow; prompt; is "$WHO" project
        command mlpkg allow --revoke; prompt; is "${WHO-none}" none"#;
    let said = bash(&world(), script);
    assert_eq!(said.matches("is not allowed").count(), 1, "{said}");
    assert_eq!(said.matches("changed since you allowed it").count(), 2, "{said}");
}

#[test]
fn entering_never_installs_and_leaving_returns_to_the_earlier_profile() {
    let script = r#"
        mlpkg allow; mlpkg activate a; prompt; is "$WHO" a
        mlpkg install; prompt; is "$WHO ${ONLY_a-none}" "project none"
        cd ..; prompt; is "$WHO" a
        cd project; mlpkg activate b; prompt; is "$WHO" b"#;
    assert!(bash(&world(), script).contains("is not installed"));
}

#[test]
fn a_prompt_with_nothing_to_do_starts_no_program() {
    let script = r#"
        mlpkg install; mlpkg allow; mkdir deep; prompt
        _mlpkg_program=/gone PATH=/gone
        prompt 2>log; cd deep; prompt 2>>../log
        is "$WHO $(<../log)" "project ""#;
    bash(&world(), script);
}

#[test]
fn a_pure_shell_drops_the_users_variables() {
    let world = world();
    world.set_env("SHELL", "/bin/bash");
    let script = r#"
        export MINE=1 show='echo $(hello) ${MINE-none} ${ONLY_a-none}'
        mlpkg activate a
        is "$(mlpkg shell -p b <<<"$show")" "2 1 none"
        is "$(mlpkg shell --pure -p b <<<"$show")" "2 none none""#;
    bash(&world, script);
}

#[test]
fn activate_without_the_hook_names_the_file_to_edit() {
    let world = World::new();
    for (shell, file) in [("bash", "~/.bashrc"), ("zsh", "~/.zshrc"), ("fish", "config.fish")] {
        let run = world.mlpkg(["activate", "a"]).env("SHELL", format!("/bin/{shell}"));
        run.fails().says(&format!("mlpkg hook {shell}")).says(file);
    }
    bash(&world, "mlpkg activate --help | grep -q '^Usage: mlpkg activate'");
}

#[test]
fn completions_offer_profiles_and_man_writes_pages() {
    let world = world();
    let script = r#"
        offers() {
            COMP_WORDS=(mlpkg "$@") COMP_CWORD=$# COMP_TYPE=9
            _clap_complete_mlpkg mlpkg "${!#}"
            echo "${COMPREPLY[*]}"
        }
        is "$(offers run -p '')" "a b"
        is "$(offers activate b)" b
        is "$(offers shell b)" b
        is "$(offers deac)" deactivate"#;
    bash(&world, script);
    world.mlpkg(["man", "man1"]).succeeds();
    assert!(world.read("man1/mlpkg-shell.1").contains(r"\-\-pure"));
}
