//! What `mlpkg spark-submit` asks of Spark. Real clusters are in `tests/stacks/test_spark.py`.

use crate::support::World;

/// A Spark that prints its arguments.
fn world_with_spark(version: &str) -> World {
    let world = World::new();
    world.python().publish();
    world.install("[packages]\npython = '*'").succeeds();
    let banner = format!("   /___/ .__/\\_,_/_/ /_/\\_\\   version {version}\nScala version 2.12");
    let script = format!("[ $1 = --version ] && echo '{banner}' >&2 || echo \"$@\"");
    world.write_script("spark/bin/spark-submit", &script);
    world.set_env("SPARK_HOME", world.project().join("spark"));
    world
}

fn submit(world: &World, arguments: &str) -> crate::support::Run {
    world.mlpkg(["spark-submit", "--"]).args(arguments.split(' '))
}

#[test]
fn the_archive_suits_the_version_and_the_master() {
    for (version, standalone) in [("3.5.5", ".tar.gz#Python "), ("4.0.1", ".zip#Python ")] {
        let world = world_with_spark(version);
        submit(&world, "--master spark://a:1 job.py").succeeds().prints(standalone);
        submit(&world, "--master=yarn job.py").succeeds().prints(".zip#Python ");
        assert!(!submit(&world, "--master local[2] job.py").succeeds().stdout.contains("archives"));
    }
    let world = world_with_spark("2.4.8");
    submit(&world, "--master spark://a:1 job.py").fails().says("Spark 2.4 ignores `--archives`");
    submit(&world, "--master").fails().says("needs a value");
    world.unset_env("SPARK_HOME");
    submit(&world, "job.py").env("PATH", "/nowhere").fails().says("set SPARK_HOME");
}

#[test]
fn the_driver_runs_the_profile_here_and_the_archive_elsewhere() {
    let world = world_with_spark("3.5.5");
    let driver = format!("spark.pyspark.driver.python={}/store/", world.store().display());
    let client = submit(&world, "--master yarn job.py --deploy-mode cluster").succeeds();
    let client = client.prints("spark.pyspark.python=./Python/bin/python").prints(&driver);
    assert!(client.stdout.ends_with("/bin/python job.py --deploy-mode cluster\n"));

    let defaults = "# spark.master local\nspark.master  yarn\nspark.submit.deployMode = cluster";
    world.write("spark/conf/spark-defaults.conf", defaults);
    submit(&world, "job.py").succeeds().prints("spark.pyspark.driver.python=./Python/bin/python");
}

#[test]
fn a_job_without_a_master_stays_here_whatever_the_sites_scripts_set() {
    let world = world_with_spark("3.5.5");
    submit(&world, "job.py").succeeds().says("runs here").prints("--master local[*]");
}

#[test]
fn the_users_archives_stay() {
    let world = world_with_spark("3.5.5");
    let given = submit(&world, "--master yarn -v --archives a.zip#Python,b.tgz job.py").succeeds();
    given.prints("-v --archives a.zip#Python,b.tgz,file:/").prints("=./Python_/bin/python");
    let set = submit(&world, "--master yarn --conf spark.yarn.dist.archives=c.zip job.py");
    set.succeeds().prints("--archives c.zip,file:/");
}

#[test]
fn it_exports_only_when_the_profile_has_changed() {
    let world = world_with_spark("3.5.5");
    let first = submit(&world, "--master yarn job.py").succeeds().says("Exporting");
    let again = submit(&world, "--master yarn job.py").succeeds().never_says("Exporting");
    assert_eq!(first.stdout, again.stdout);
    world.install("[packages]\npython = '*'\n[env]\nA = 'b'").succeeds();
    submit(&world, "--master yarn job.py").succeeds().says("Exporting");
}

#[test]
fn a_wrapper_is_asked_where_the_defaults_are_or_else_the_job_is_refused() {
    let world = world_with_spark("3.5.5");
    world.unset_env("SPARK_HOME");
    let spark = world.project().join("spark").display().to_string();
    world.write("spark/conf/spark-defaults.conf", "spark.master yarn");
    let hand_over = format!("exec {spark}/bin/spark-submit \"$@\"");
    world.write_script(world.path("bin/spark-submit"), &hand_over);
    submit(&world, "job.py").fails().says("pass `--master`");
    submit(&world, "--master yarn job.py").succeeds().prints("--archives").says("SPARK_CONF_DIR");

    let command = format!("Spark Command: java -cp {spark}/conf/:{spark}/jars/* Main");
    let tell = format!("[ -z \"$SPARK_PRINT_LAUNCH_COMMAND\" ] || echo '{command}' >&2");
    world.write_script(world.path("bin/spark-submit"), &format!("{tell}\n{hand_over}"));
    submit(&world, "job.py").succeeds().prints("--archives").never_says("warning");
}

#[test]
fn kubernetes_needs_a_place_to_upload_to() {
    let world = world_with_spark("3.5.5");
    let master = "--master k8s://cluster --deploy-mode cluster";
    submit(&world, &format!("{master} job.py")).fails().says("spark.kubernetes.file.upload.path");
    let upload = "--conf spark.kubernetes.file.upload.path=s3a://jobs";
    submit(&world, &format!("{master} {upload} job.py")).succeeds().prints("--archives");
}
