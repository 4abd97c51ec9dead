//! The machines that a file is for.

use super::whole_manifest;
use crate::support::World;

#[track_caller]
fn target(world: &World, key: &str, file: &str, text: &str) -> Option<String> {
    Some(whole_manifest(world, file, text)["target"].get(key)?.as_str()?.into())
}

#[test]
fn a_conda_file_that_names_a_toolkit_gets_its_cuda() {
    let world = World::new();
    for (specs, cuda) in [
        ("cudatoolkit=11.3.1", Some("11.3")),
        ("cudatoolkit=11", Some("11.8")),
        ("'cudatoolkit>11.3.1'", Some("11.8")),
        ("'cuda-version>=12.2,<13'", Some("12.2")),
        ("pytorch-cuda=11.8, cuda-nvcc=12.1", Some("12.1")),
        ("'nvidia/label/cuda-12.4.0::cuda'", Some("12.4")),
        ("deepnet=1.9=py3.9_cuda11.1_cudnn8.0.5_0", Some("11.1")),
        ("'deepnet=*=cuda126*'", Some("12.6")),
        ("graphs-cuda10.2", Some("10.2")),
        ("__cuda>=12", Some("12.0")),
        ("deepnet-gpu", Some("12.0")),
        ("deepnet, cpuonly", None),
        ("pycuda=2022.1, dask-cu=24.2, 'mpi=*=nocuda*'", None),
    ] {
        let found = target(&world, "cuda", "e.yml", &format!("dependencies: [{specs}]"));
        assert_eq!(found.as_deref(), cuda, "{specs}");
    }
}

#[test]
fn a_pip_file_that_names_a_toolkit_gets_its_cuda() {
    let world = World::new();
    for (text, cuda) in [
        ("a==2.3.0+cu121", Some("12.1")),
        ("a==1.0+pt20cu92", Some("9.2")),
        ("-i https://host.invalid/whl/cu118\na", Some("11.8")),
        ("-f https://host.invalid/a-2.0.0%2Bcu117.html\na", Some("11.7")),
        ("https://host.invalid/a-1%2Bcu124-py3-none-any.whl", Some("12.4")),
        ("nvidia-cudnn-cu12==9.1", Some("12.0")),
        ("nvidia-cuda-runtime-cu12==12.4.127", Some("12.4")),
        ("a[cuda12_pip]\nb==1+cpu", Some("12.0")),
        ("arrays-cuda11x", Some("11.0")),
        ("a==1+cu121; sys_platform == 'win32'", None),
        ("a==2.3.0+cpu", None),
    ] {
        assert_eq!(target(&world, "cuda", "r.txt", text).as_deref(), cuda, "{text}");
    }
}

#[test]
fn a_driver_gives_the_target_unless_the_file_says_otherwise() {
    let world = World::new();
    let real = world.write("nvidia/libcuda.so.440.64", "driver");
    fs_err::os::unix::fs::symlink(&real, real.with_file_name("libcuda.so.1")).unwrap();
    world.set_env("MLPKG_DRIVER_PATH", real.parent().unwrap());
    for (text, cuda) in [
        ("a", Some("10.2")),
        ("a==1+cu101", Some("10.1")),
        ("a==1+cpu", None),
        ("-i https://host.invalid/whl/cpu\na", None),
    ] {
        assert_eq!(target(&world, "cuda", "r.txt", text).as_deref(), cuda, "{text}");
    }
    assert_eq!(target(&world, "cuda", "e.yml", "dependencies: [cpuonly]"), None);
    world.mlpkg(["init"]).succeeds().says("this machine's NVIDIA driver");
    assert!(world.read("mlpkg.toml").contains("cuda = \"10.2\""));
}

#[test]
fn a_level_of_microarchitecture_gives_the_processor() {
    let world = World::new();
    for (spec, cpu) in [
        ("x86_64-microarch-level>=3", Some("x86_64_v3")),
        ("_x86_64-microarch-level=4", Some("x86_64_v4")),
        ("_x86_64-microarch-level=3=2_zen2", Some("zen2")),
        ("_x86_64-microarch-level=1", None),
    ] {
        let found = target(&world, "cpu", "e.yml", &format!("dependencies: [{spec}]"));
        assert_eq!(found.as_deref(), cpu, "{spec}");
    }
}
