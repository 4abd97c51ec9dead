use super::*;
use crate::damage::for_each_damaged;

const CODE: &[u8] = b"\x7fELF .text.add";
const PTX: &[u8] = b".entry add()";

fn image(kind: u16, card: u32, flags: u64, contents: &[u8]) -> Vec<u8> {
    let payload = match flags {
        // This is one run of fewer than 15 literals.
        FLAG_LZ4 => [&[(contents.len() as u8) << 4], contents].concat(),
        FLAG_ZSTD => zstd::bulk::compress(contents, 1).unwrap(),
        _ => contents.to_vec(),
    };
    let packed = payload.len() as u64;
    let unpacked = contents.len() as u64;
    let ptx_7_1 = 7 << 16 | 1;
    let header = [64 << 32 | u64::from(kind), packed, packed, u64::from(card) << 32 | ptx_7_1];
    let header = header.into_iter().chain([0, flags, 0, unpacked]);
    header.flat_map(u64::to_le_bytes).chain(payload).collect()
}

fn fat(images: &[Vec<u8>]) -> Vec<u8> {
    let body = images.concat();
    [&MAGIC[..], &[1, 0, 16, 0], &(body.len() as u64).to_le_bytes(), &body, &[0; 3]].concat()
}

fn support(section: &[u8], card: &str) -> Support {
    Kernels::parse(section).unwrap().support(card.parse().unwrap())
}

#[test]
fn machine_code_stays_in_its_family_and_ptx_goes_onward() {
    let section =
        [fat(&[image(KIND_NATIVE, 61, 0, CODE)]), fat(&[image(KIND_PTX, 75, 0, PTX)])].concat();
    for card in ["sm_61", "6.2"] {
        assert_eq!(support(&section, card), Support::Native);
    }
    for card in ["sm_50", "sm_60", "70"] {
        assert_eq!(support(&section, card), Support::None);
    }
    for card in ["sm_75", "sm_120"] {
        assert_eq!(support(&section, card), Support::Compiled(MajorMinor(7, 1)));
    }
}

#[test]
fn a_suffix_narrows_the_reach() {
    let one_card = fat(&[image(KIND_NATIVE, 100, FLAG_ONE_CARD, CODE)]);
    assert_eq!(support(&one_card, "sm_100"), Support::Native);
    assert_eq!(support(&one_card, "sm_103"), Support::None);
    let one_family = fat(&[image(KIND_PTX, 100, FLAG_ONE_FAMILY, PTX)]);
    assert_ne!(support(&one_family, "sm_103"), Support::None);
    assert_eq!(support(&one_family, "sm_120"), Support::None);
}

#[test]
fn modules_without_kernels_do_not_count() {
    for flags in [0, FLAG_LZ4, FLAG_ZSTD] {
        let empty = [image(KIND_NATIVE, 80, flags, b"\x7fELF"), image(KIND_PTX, 30, flags, b"//")];
        let section = [fat(&empty), fat(&[image(KIND_NATIVE, 50, flags, CODE)])].concat();
        assert_eq!(support(&section, "sm_50"), Support::Native);
        assert_eq!(support(&section, "sm_80"), Support::None);
    }
}

#[test]
fn other_words_are_not_cards() {
    for text in ["", "8", "sm_", "a100", "8.10", "sm_90a", "450.80"] {
        assert!(text.parse::<Card>().is_err(), "{text}");
    }
}

#[test]
fn damage_never_panics() {
    let images = [0, FLAG_LZ4, FLAG_ZSTD].map(|flags| image(KIND_NATIVE, 70, flags, b"\x7fELF"));
    let section = [fat(&images), fat(&[image(KIND_PTX, 70, FLAG_LZ4, PTX)])].concat();
    assert!(Kernels::parse(&section[..100]).is_err());
    for_each_damaged(&section, |bytes| drop(Kernels::parse(bytes)));
}
