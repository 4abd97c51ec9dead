//! A binary cache is only as good as who filled it. A signed record says that the holder of a key
//! got some object from some derivation; the object's name then vouches for its contents.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use data_encoding::HEXLOWER;
use ring::rand::SystemRandom;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::names::digest::{Blake3, from_hex, json_line};
use crate::names::object_name::ObjectName;
use crate::names::serde_as_text;

const PUBLIC: &str = "ed25519:";
const SECRET: &str = "ed25519-secret:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PublicKey([u8; 32]);

/// A secret key is neither `Debug` nor `Display`, so that it reaches no message.
pub struct SecretKey(Ed25519KeyPair);

#[derive(Serialize, Deserialize)]
struct SignedRecord {
    object: ObjectName,
    signature: String,
}

impl SecretKey {
    /// The text of a new key's file.
    pub fn generate() -> Result<String> {
        let seed = ring::rand::generate::<[u8; 32]>(&SystemRandom::new());
        let seed = seed.ok().context("the system gives no random numbers")?.expose();
        Ok(format!("{SECRET}{}\n", HEXLOWER.encode(&seed)))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().expect("Ed25519 keys have 32 bytes"))
    }

    /// The text of the record that says that `derivation` gives `object`.
    pub fn sign(&self, derivation: Blake3, object: &ObjectName) -> String {
        let signature = HEXLOWER.encode(self.0.sign(claim(derivation, object).as_bytes()).as_ref());
        json_line(&SignedRecord { object: object.clone(), signature })
    }
}

impl PublicKey {
    /// Tells one signer's records from another's.
    pub fn id(&self) -> String {
        HEXLOWER.encode(&self.0[..8])
    }

    /// The object that `record` names, if this key signed it for `derivation`.
    pub fn verify(&self, derivation: Blake3, record: &[u8]) -> Result<ObjectName> {
        let SignedRecord { object, signature } =
            serde_json::from_slice(record).ok().context("its record is damaged or unsigned")?;
        let signature = HEXLOWER.decode(signature.as_bytes()).unwrap_or_default();
        UnparsedPublicKey::new(&ED25519, self.0)
            .verify(claim(derivation, &object).as_bytes(), &signature)
            .map_err(|_| anyhow!("its record has no valid signature by {self}"))?;
        Ok(object)
    }
}

fn claim(derivation: Blake3, object: &ObjectName) -> String {
    format!("mlpkg-record-1\n{derivation}\n{object}\n")
}

fn key_bytes(text: &str, prefix: &str) -> Option<[u8; 32]> {
    from_hex(text.trim().strip_prefix(prefix)?)
}

/// A parse error never quotes the text, which may be the secret half.
impl FromStr for PublicKey {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.contains(SECRET), "that is a secret key, not the public one");
        let bytes = key_bytes(text, PUBLIC);
        bytes.map(Self).context(format!("a public key is `{PUBLIC}` and 64 hexadecimal digits"))
    }
}

impl FromStr for SecretKey {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(key_bytes(text, PUBLIC).is_none(), "that is a public key, not the secret one");
        let pair = |seed: [u8; 32]| Ed25519KeyPair::from_seed_unchecked(&seed).ok();
        key_bytes(text, SECRET).and_then(pair).map(Self).context("it is not a secret key")
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC}{}", HEXLOWER.encode(&self.0))
    }
}

serde_as_text!(PublicKey);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::damage::for_each_damaged;

    /// The first test vector of RFC 8032.
    const SEED: &str = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
    const KEY: &str = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";

    #[test]
    fn a_record_holds_for_one_key_one_derivation_and_one_object() {
        let secret: SecretKey = format!("{SECRET}{SEED}\r\n").parse().unwrap();
        let key = secret.public();
        let derivation = Blake3::of("a");
        assert_eq!(key.to_string(), format!("{PUBLIC}{KEY}"));
        let object = ObjectName::new(Blake3::of("b"), "b-1");
        let record = secret.sign(derivation, &object);
        assert_eq!(key.verify(derivation, record.as_bytes()).unwrap(), object);

        let stranger: SecretKey = SecretKey::generate().unwrap().parse().unwrap();
        assert!(stranger.public().verify(derivation, record.as_bytes()).is_err());
        assert!(key.verify(Blake3::of("c"), record.as_bytes()).is_err());
        for_each_damaged(record.as_bytes(), |damaged| {
            assert!(key.verify(derivation, damaged).ok().is_none_or(|found| found == object));
        });
    }
}
