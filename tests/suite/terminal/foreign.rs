//! A user of conda, pip, uv or pixi types what they know, and is shown mlpkg's way.

use crate::support::World;

#[test]
fn another_tools_command_or_a_misspelt_one_gets_a_hint() {
    let world = World::new();
    for (line, hint) in [
        ("add numpy", "`mlpkg install NAME`"),
        ("-q --color never sync --frozen", "`mlpkg install` installs"),
        ("create -n lab python=3.12", "`mlpkg init -p NAME`"),
        ("env", "called profiles here"),
        ("env list", "`mlpkg list --profiles`"),
        ("env create -f environment.yml", "`--from environment.yml`"),
        ("pip install six", "`mlpkg install pypi:NAME`"),
        ("isntall", "did you mean `install`?"),
        ("Install", "did you mean `install`?"),
        ("gen", "did you mean `generations`?"),
        ("python train.py", "`mlpkg run NAME`"),
        ("install -c bioconda samtools", "`CHANNEL::NAME`"),
        ("install -r requirements.txt", "`mlpkg init --from requirements.txt`"),
        ("run -n lab python", "`-p NAME`"),
        ("remove six --yes", "asks no questions"),
        ("sbatch -n 4 job.sh", "`mlpkg sbatch -- -n ...`"),
        ("spark-submit --master yarn", "`mlpkg spark-submit -- --master ...`"),
        ("install --lokced", "'--locked'"),
    ] {
        world.mlpkg(line.split(' ')).exits(2).says(hint);
    }
    assert!(!world.store().exists());
    world.mlpkg(["sbatch", "-p", "gpu", "job.sh"]).fails().says("`mlpkg sbatch -- -p gpu ...`");
}

#[test]
fn another_tools_key_or_a_misplaced_one_gets_a_hint() {
    let world = World::new();
    for (text, hint) in [
        ("[dependencies]", "conda's packages go under [packages]"),
        ("[pypi-dependencies]", "PyPI's packages go under [pypi]"),
        ("python = '3.12'", "put `python = \"3.12\"` under [packages]"),
        ("[system-requirements]", "`cuda` and `glibc` go under [target]"),
        ("[tasks]\ntest = { cmd = 'pytest' }", "a task's command is its `run`"),
        ("[variants.gpu]\ncuda = '12.4'", "`cuda` and `glibc` go under [target]"),
        ("[target]\nchannels = ['a']", "move it above the first table"),
        ("[packages]\nchannels = ['a']", "move it above the first table"),
    ] {
        world.install(text).fails().says(hint);
    }
}
