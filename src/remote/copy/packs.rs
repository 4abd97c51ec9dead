//! Packs each object once, when the first host wants it, and keeps it until the copy ends.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::names::object_name::ObjectName;
use crate::store::{Scratch, Store};

pub struct Packs<'a> {
    store: &'a Store,
    scratch: Scratch,
    is_packed: HashMap<&'a ObjectName, Mutex<bool>>,
}

impl<'a> Packs<'a> {
    pub fn new(store: &'a Store, offered: &'a [ObjectName]) -> Result<Self> {
        let is_packed = offered.iter().map(|object| (object, Mutex::new(false))).collect();
        Ok(Self { store, scratch: store.scratch()?, is_packed })
    }

    pub fn open(&self, object: &ObjectName) -> Result<fs_err::File> {
        let state = self.is_packed.get(object);
        let state = state.with_context(|| format!("it wants {object}, which was not offered"))?;
        let mut is_packed = state.lock().unwrap_or_else(PoisonError::into_inner);
        let path = self.scratch.path().join(object);
        if !*is_packed {
            let mut out = BufWriter::with_capacity(1 << 20, fs_err::File::create(&path)?);
            self.store
                .write_pack(object, &mut out)
                .with_context(|| format!("cannot pack {object}"))?;
            out.flush()?;
            *is_packed = true;
        }
        Ok(fs_err::File::open(path)?)
    }
}
