//! Locks that have lost a part, and files that are not mlpkg's to mend.

use mlpkg::formats::lock::Lock;

use super::*;

#[test]
fn a_lock_cut_at_any_byte_cannot_be_read() {
    let lock = every_kind().read(LOCK);
    for end in (0..lock.trim_end().len()).filter(|&end| lock.is_char_boundary(end)) {
        assert!(Lock::parse(&lock[..end]).is_err(), "it was read:\n{}", &lock[..end]);
    }
}

#[test]
fn a_lock_cut_at_any_line_is_refused_and_mended() {
    let world = World::new();
    world.conda("lib", "1").publish();
    world.conda("app", "1").depends("lib").publish();
    world.write("pkgs/app.toml", "[env]\nA = 'a'\n");
    let whole = lock(&world, "[packages]\napp = '*'");
    let ends = whole.trim_end().match_indices('\n').map(|(end, _)| end + 1);
    for end in [0].into_iter().chain(ends) {
        refuses(&world, &whole[..end]);
        assert_eq!(relock(&world), whole, "after this cut:\n{}", &whole[..end]);
    }
}

#[test]
fn mending_keeps_every_pin_before_the_cut() {
    let world = every_kind();
    let whole = world.read(LOCK);
    publish_every_kind(&world, "2");
    let tables = tables(&whole);
    for (count, table) in tables.iter().enumerate() {
        let cut = tables[..count].concat() + &table[..table.floor_char_boundary(table.len() / 2)];
        refuses(&world, &cut);
        let mended = relock(&world);
        let is_pin = |table: &&&str| {
            table.starts_with("[[closure.conda]]") || table.starts_with("[[closure.wheel]]")
        };
        for kept in tables[..count].iter().filter(is_pin) {
            assert!(mended.contains(kept), "{kept}has moved after this cut:\n{cut}");
        }
        assert_is_accepted(&world);
    }
}

#[test]
fn a_cut_inside_a_character_is_mended() {
    let world = every_kind();
    let whole = world.read(LOCK);
    publish_every_kind(&world, "2");
    refuses(&world, &whole.as_bytes()[..=whole.find('é').unwrap()]).says("cut short");
    assert_eq!(relock(&world), whole);
}

#[test]
fn the_loss_of_any_one_table_is_refused_and_mended() {
    let world = every_kind();
    let whole = world.read(LOCK);
    for lost in 1..tables(&whole).len() {
        let mut rest = tables(&whole);
        let table = rest.remove(lost);
        println!("Without {table}");
        refuses(&world, rest.concat());
        assert_eq!(relock(&world), whole);
    }
}

#[test]
fn damage_to_one_pin_moves_no_other() {
    let world = every_kind();
    let whole = world.read(LOCK);
    world.conda("lib", "2").publish();
    world.conda("hammer", "2").publish();
    world.wheel("outer", "2").publish();
    for (old, new) in
        [("build = ", "build = \"0\"\nbuild = "), ("sha256 = \"", "sha256 = "), ("file", "")]
    {
        let app = pin(&whole, "app");
        refuses(&world, whole.replace(app, &app.replace(old, new)));
        assert_eq!(relock(&world), whole);
    }
}

#[test]
fn a_line_lost_from_a_recipe_is_noticed() {
    let world = every_kind();
    let whole = world.read(LOCK);
    refuses(&world, whole.replace("GREETING = \"café\"\n", "")).says("recipe app is not as");
    assert_eq!(relock(&world), whole);
}

#[test]
fn a_file_of_another_program_or_of_a_newer_mlpkg_is_never_written_over() {
    let world = World::new();
    world.conda("a", "1").publish();
    let ours = lock(&world, "[packages]\na = '*'");
    for text in [
        "version: 6\nenvironments:\n  default: {}\n",
        "version = 4\n\n[[package]]\nname = \"a\"\n",
        "{\"_meta\": {}}",
        "a==1\n",
        &ours.replace("format = 2", "format = 3"),
        &ours.replace("format = 2", "format=3 # The next one."),
    ] {
        world.write(LOCK, text);
        for command in ["lock", "install", "update"] {
            world.mlpkg([command]).fails().says("cannot read").says(LOCK);
            assert_eq!(world.read(LOCK), text);
        }
    }
}
