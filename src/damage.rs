//! Seeded damage to valid files, for the parsers' property tests.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Calls `check` with damaged copies of `original`, the same ones on every run.
/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn this into a fuzzer.
pub fn for_each_damaged(original: &[u8], check: impl Fn(&[u8])) {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    // Headers come first, and extreme values find the most.
    let place = (any::<Index>(), prop_oneof![Just(128), Just(1024), Just(usize::MAX)]);
    let byte = prop_oneof![Just(0), Just(0xff), any::<u8>()];
    let edits = prop::collection::vec((place, byte), 1..4);
    let cut = prop::option::weighted(0.1, any::<Index>());

    let result = TestRunner::new(config).run(&(edits, cut), |(edits, cut)| {
        let mut bytes = original.to_vec();
        for ((index, reach), byte) in edits {
            bytes[index.index(original.len().min(reach))] = byte;
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(original.len())));
        check(&bytes);
        Ok(())
    });
    result.unwrap();
}
