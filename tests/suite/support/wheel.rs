//! Builds wheels, and publishes them in a world's index.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use mlpkg::formats::digest::Sha256;
use sha2::Digest;
use zip::write::SimpleFileOptions;

use super::World;

#[must_use = "it is not published yet"]
pub struct Wheel<'w> {
    world: &'w World,
    name: String,
    version: String,
    tag: String,
    metadata: String,
    /// Of its link in the index.
    attributes: String,
    entry_points: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl World {
    /// `name` is in its normal form: lower case, with `-`.
    pub fn wheel(&self, name: &str, version: &str) -> Wheel<'_> {
        Wheel {
            world: self,
            name: name.into(),
            version: version.into(),
            tag: "py2.py3-none-any".into(),
            metadata: format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"),
            attributes: String::new(),
            entry_points: String::new(),
            files: BTreeMap::new(),
        }
    }

    /// Adds any file, such as an sdist, to a project's page. `attributes` go into its link.
    pub fn publish_on_pypi(
        &self,
        project: &str,
        file: &str,
        bytes: &[u8],
        attributes: &str,
    ) -> PathBuf {
        let page = self.mirror().join(format!("pypi/simple/{project}/index.html"));
        let earlier = if page.exists() { self.read(&page) } else { "<!DOCTYPE html>\n".into() };
        let others =
            earlier.split_inclusive('\n').filter(|row| !row.contains(&format!(">{file}<")));
        let href = format!("../../files/{file}#sha256={}", Sha256::of(bytes));
        let row = format!("<a href=\"{href}\"{attributes}>{file}</a>\n");
        self.write(page, others.collect::<String>() + &row);
        self.write(self.mirror().join("pypi/files").join(file), bytes)
    }
}

impl Wheel<'_> {
    /// Adds one requirement, such as `b>=2; extra == "x"`.
    pub fn depends(self, requirement: &str) -> Self {
        self.field("Requires-Dist", requirement)
    }

    pub fn requires_python(mut self, specifiers: &str) -> Self {
        let escaped = specifiers.replace('<', "&lt;").replace('>', "&gt;");
        self.attributes += &format!(" data-requires-python=\"{escaped}\"");
        self.field("Requires-Python", specifiers)
    }

    /// Adds a line to `METADATA`.
    pub fn field(mut self, name: &str, value: &str) -> Self {
        self.metadata += &format!("{name}: {value}\n");
        self
    }

    pub fn yanked(mut self) -> Self {
        self.attributes += " data-yanked=\"\"";
        self
    }

    /// Such as `cp27-cp27mu-manylinux1_x86_64`.
    pub fn tag(mut self, tag: &str) -> Self {
        self.tag = tag.into();
        self
    }

    pub fn file(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.files.insert(path.into(), contents.as_ref().into());
        self
    }

    /// A file in the `.data` folder, such as `scripts/a`.
    pub fn data(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = format!("{}.data/{path}", self.stem());
        self.file(&path, contents)
    }

    /// Such as `a = a.cli:main`.
    pub fn entry_point(mut self, line: &str) -> Self {
        self.entry_points += &format!("{line}\n");
        self
    }

    /// Returns the wheel's file in the mirror.
    pub fn publish(mut self) -> PathBuf {
        let info = format!("{}.dist-info", self.stem());
        let wheel = format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {}\n", self.tag);
        let metadata = self.metadata.clone();
        self = self.file(&format!("{info}/METADATA"), metadata);
        self = self.file(&format!("{info}/WHEEL"), wheel);
        if !self.entry_points.is_empty() {
            let text = format!("[console_scripts]\n{}", self.entry_points);
            self = self.file(&format!("{info}/entry_points.txt"), text);
        }
        let rows = self.files.iter().map(|(path, bytes)| {
            let hash = data_encoding::BASE64URL_NOPAD.encode(&sha2::Sha256::digest(bytes));
            format!("\"{path}\",sha256={hash},{}\n", bytes.len())
        });
        let record = rows.collect::<String>() + &format!("{info}/RECORD,,\n");
        self = self.file(&format!("{info}/RECORD"), record);

        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (path, bytes) in &self.files {
            zip.start_file(path, SimpleFileOptions::default()).unwrap();
            zip.write_all(bytes).unwrap();
        }
        let bytes = zip.finish().unwrap().into_inner();
        let file = format!("{}-{}.whl", self.stem(), self.tag);
        self.world.publish_on_pypi(&self.name, &file, &bytes, &self.attributes)
    }

    fn stem(&self) -> String {
        format!("{}-{}", self.name.replace('-', "_"), self.version)
    }
}
