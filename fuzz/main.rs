//! Hands libFuzzer's inputs to the target that `FUZZ_TARGET` names. `fuzz/run` builds and starts it.

#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    // A panic on any thread is a finding, even one that would be caught.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let wanted = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    targets::TARGETS.iter().find(|(name, _)| *name == wanted).expect("it names a target").1
});

#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer passes an allocation of `size` bytes, which outlives the call.
    TARGET(unsafe { std::slice::from_raw_parts(data, size) });
    0
}
