"""Jobs on real YARN and standalone clusters, whose hosts cannot see the store."""

# mirror: profile python37 tensorflowonspark
# heavy mirror: profile tensorflowonspark-py27
# mirror: conda openjdk=8
# mirror: maven tests/stacks/spark/pom.xml
# mirror: pypi -- --no-deps pyspark==3.5.5
# heavy mirror: pypi -- --no-deps pyspark==4.0.1
# heavy mirror: pypi --pip 'env PIP_CONSTRAINT=tests/stacks/spark/constraints.txt PIP_BUILD_CONSTRAINT=tests/stacks/spark/constraints.txt python3 -m pip' -- --no-deps pyspark==2.4.8

import functools
import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import Profile, Result, Word, run
from isolation import AS_PLAIN_USER, Network, hiding, network

HERE = Path(__file__).parent / "spark"
MASTER = "spark://localhost:7077"
SMALL = ["--driver-memory", "600m", "--executor-memory", "600m", "--executor-cores", "1"]
QUIET = ["--conf", "spark.ui.enabled=false", "--conf", "spark.yarn.maxAppAttempts=1"]
ON_YARN = ["--master", "yarn", "--num-executors", "2", "--conf", "spark.yarn.am.waitTime=600s"]

Install = Callable[[str | Path], Profile]


@dataclass(frozen=True)
class Cluster:
    network: Network
    store: Path
    spark: Path
    env: Mapping[str, Word]

    def submit(self, *arguments: Word) -> None:
        """By hand, from a machine that has no store either."""
        self.run(*hiding(self.store, self.spark / "bin/spark-submit", *SMALL, *QUIET, *arguments))

    def submit_through(self, profile: Profile, *arguments: Word) -> Result:
        command = ["mlpkg", "spark-submit", "-p", profile.name, "--"]
        return self.run(*AS_PLAIN_USER, *command, *SMALL, *QUIET, *arguments)

    def run(self, *command: Word) -> Result:
        result = run(*self.network.command("timeout", "900", *command), env=self.env, status=None)
        logs = (log.read_text()[-3000:] for log in Path.cwd().glob("cluster/**/stdout"))
        assert result.returncode == 0, "\n".join([result.stdout, result.stderr[-6000:], *logs])
        return result

    def start_yarn(self, jars: Path, *files: Path) -> None:
        folder, java = Path(self.env["HADOOP_CONF_DIR"]).parent, Path(self.env["JAVA_HOME"], "bin")
        run(java / "javac", "-cp", f"{jars}/*", "-d", folder, HERE / "MiniCluster.java")
        main: list[Word] = [java / "java", "-cp", f"{jars}/*:.", "MiniCluster", "conf", *files]
        self.network.start(hiding(self.store, *main), folder / "yarn.log", "ready\n", self.env)

    def start_standalone(self) -> None:
        folder = Path(self.env["HADOOP_CONF_DIR"]).parent
        for role, arguments, ready in [
            ("master.Master", ["--host", "localhost"], "New state: ALIVE"),
            ("worker.Worker", ["-c", "2", "-m", "2g", "-d", "work", MASTER], "Successfully regis"),
        ]:
            main = [f"{self.spark}/bin/spark-class", f"org.apache.spark.deploy.{role}", *arguments]
            self.network.start(hiding(self.store, *main), folder / f"{role}.log", ready, self.env)


@pytest.fixture(scope="session")
def java8(install: Install, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An export too, since the cluster cannot see the store."""
    folder = tmp_path_factory.mktemp("java")
    profile = install(HERE / "java8.toml")
    run("mlpkg", "export", "-p", profile.name, "--tar", folder / "java.tar.zst")
    run("tar", "-xf", "java.tar.zst", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def unpack_spark(mirror: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    """A Spark in the layout of Apache's own download, made from the one on PyPI."""

    @functools.cache
    def unpack(version: str) -> Path:
        folder = tmp_path_factory.mktemp("spark")
        archive = mirror / f"pypi/files/pyspark-{version}.tar.gz"
        run("tar", "-xf", archive, "--strip-components=1", cwd=folder)
        (folder / "python").mkdir()
        shutil.move(folder / "lib", folder / "python")
        shutil.move(folder / "pyspark", folder / "python")
        shutil.move(folder / "deps/bin", folder)
        shutil.move(folder / "deps/jars", folder)
        run("chmod", "-R", "+x", folder / "bin")
        return folder

    return unpack


@pytest.fixture
def cluster(
    request: pytest.FixtureRequest,
    store: Path,
    tmp_path: Path,
    java8: Path,
    unpack_spark: Callable[[str], Path],
) -> Iterator[Cluster]:
    """Nothing is started yet. The parameter is Spark's version."""
    spark = unpack_spark(request.param)
    (tmp_path / "cluster/conf").mkdir(parents=True)
    env: dict[str, Word] = {
        "SPARK_HOME": spark,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "HADOOP_CONF_DIR": tmp_path / "cluster/conf",
        "HADOOP_USER_NAME": "tester",
        # Only the client JIT, which halves the time that these short-lived JVMs take.
        "JAVA_TOOL_OPTIONS": f"-XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.io.tmpdir={tmp_path}",
    }
    if request.param < "4":
        env["JAVA_HOME"] = java8
    with network() as loopback:
        yield Cluster(loopback, store, spark, env)


def on(version: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("cluster", [version], indirect=True)


def export_zip(profile: Profile) -> Path:
    run("mlpkg", "export", "-p", profile.name, "--zip", "Python.zip")
    return Path("Python.zip").resolve()


def solved() -> Any:
    report = json.loads(Path("report.json").read_text())
    assert [task["answer"] for task in report["tasks"]] == [1, 2]
    for task in report["tasks"]:
        assert re.search(r"/cluster/.*/Python/bin/python$", task["executable"])
    return report


@pytest.mark.parametrize(
    ("cluster", "name", "python"),
    [
        ("3.5.5", "tensorflowonspark", 3),
        pytest.param("2.4.8", "tensorflowonspark-py27", 2, marks=pytest.mark.heavy),
    ],
    indirect=["cluster"],
)
def test_tensorflow_trains_on_yarn(
    cluster: Cluster, name: str, python: int, install: Install, mirror: Path, tmp_path: Path
) -> None:
    cluster.start_yarn(mirror / "maven/spark", export_zip(install(name)))
    cluster.submit(
        *ON_YARN,
        *("--deploy-mode", "cluster"),
        *("--archives", "hdfs:///Python.zip#Python"),
        *("--conf", "spark.yarn.appMasterEnv.PYSPARK_PYTHON=Python/bin/python"),
        *("--conf", f"spark.yarn.jars=local:{cluster.spark}/jars/*"),
        *(HERE / "train.py", tmp_path),
    )
    reports = [json.loads(Path(f"{executor}.json").read_text()) for executor in (0, 1)]
    assert len({report["executable"] for report in reports}) == 2
    for report in reports:
        assert report["python"] == python
        assert re.search(r"/container_[\d_]+/Python/bin/python$", report["executable"])
    learned = [report["weights"] for report in reports if "weights" in report]
    assert learned == [pytest.approx([3, 1], abs=0.01)] * (1 if python == 2 else 2)


@pytest.mark.heavy
@on("3.5.5")
def test_mlpkg_submits_to_yarn_in_both_modes(
    cluster: Cluster, install: Install, mirror: Path, tmp_path: Path
) -> None:
    cluster.start_yarn(mirror / "maven/spark")
    jars = f"spark.yarn.jars=local:{cluster.spark}/jars/*"
    for mode, driver in [("client", str(cluster.store)), ("cluster", "/container_")]:
        job: list[Word] = ["--deploy-mode", mode, "--conf", jars, HERE / "solve.py", tmp_path]
        cluster.submit_through(install("python37"), *ON_YARN, *job)
        assert driver in solved()["driver"]


@on("3.5.5")
def test_mlpkg_submits_to_standalone_spark_3(
    cluster: Cluster, install: Install, tmp_path: Path
) -> None:
    cluster.start_standalone()
    run("tar", "-czf", "data.tar.gz", "-C", HERE, "solve.py")
    job: list[Word] = ["--archives", "data.tar.gz#data", HERE / "solve.py", tmp_path]
    cluster.submit_through(install("python37"), "--master", MASTER, *job)
    report = solved()
    assert report["driver"].startswith(str(cluster.store))
    assert all("data" in task["beside"] for task in report["tasks"])


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("cluster", "name", "python"),
    [
        ("4.0.1", HERE / "python311.toml", "./Python/bin/python"),
        ("3.5.5", "python37", "./Python.sh"),
    ],
    indirect=["cluster"],
)
def test_a_zip_submitted_by_hand_runs_on_standalone_spark(
    cluster: Cluster, name: str | Path, python: str, install: Install, tmp_path: Path
) -> None:
    cluster.start_standalone()
    run("unzip", "-q", export_zip(install(name)), "-d", "driver")
    cluster.submit(
        *("--master", MASTER, "--total-executor-cores", "1"),
        *("--archives", "Python.zip#Python"),
        *(["--files", python] if python.endswith(".sh") else []),
        *("--conf", f"spark.pyspark.python={python}"),
        *("--conf", "spark.pyspark.driver.python=driver/bin/python"),
        *(HERE / "solve.py", tmp_path),
    )
    solved()
