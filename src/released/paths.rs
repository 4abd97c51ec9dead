//! The released path of every item that now lives elsewhere.
//!
//! Each module here is poured, with one `pub use`, into the public module that it is named after.

pub(crate) mod root {
    pub mod formats {
        pub mod archive {
            pub use crate::archive::{
                ArchiveEntry as Entry, Visit, decompress, may_stream_zip, read_conda_package,
                read_source, read_tar, read_zip, stream_zip,
            };
        }

        pub mod derivation {
            pub use crate::plan::derivation::{BuildStep, Derivation, Step};
        }

        pub mod digest {
            pub use crate::names::digest::{Blake3, Sha256, short_hash};
        }

        pub mod elf {
            pub use crate::binary::elf::{Elf, clear_executable_stack, set_search_path, stub};
        }

        pub mod export_rules {
            pub use crate::recipes::export_rules::{ExportRules, PathPattern};
        }

        pub mod fatbin {
            pub use crate::binary::fatbin::{Architecture, Card, Kernels, Ptx, Support};
        }

        pub mod folder {
            pub use crate::archive::folder::{Select, hash_sources, read};
        }

        pub mod listing {
            pub use crate::store::listing::{
                Entry, FILE_NAME, File, Header, Kind, Listing, MergeSpec, PrefixPlace,
            };
        }

        pub mod lock {
            pub use crate::lock::{
                CondaPackage, Pin, Request, SdistMetadata, channel_name, is_address,
            };
            pub use crate::released::lock::{Closure, Lock, Package, Sdist, SourcePackage, Wheel};
        }

        pub mod manifest {
            pub use crate::manifest::{Cutoff, FILE_NAME, Manifest, TOKEN_ADVICE, Target, Tool};
            pub use crate::recipes::packages::{OnlyOn, Package};
        }

        pub mod mistake {
            pub use crate::text::mistake::{line_of_entry, line_of_error, parse_toml};
        }

        pub mod name {
            pub use crate::names::name::{Commit, Name, ProfileName, VariableName, is_plain};
        }

        pub mod object_name {
            pub use crate::names::object_name::ObjectName;
        }

        pub mod pack {
            pub use crate::store::pack::{Contents, contents, read, write};
        }

        pub mod placeholder {
            pub use crate::binary::placeholder::{Mode, OWN_PREFIX, Placeholder, replace};
        }

        pub mod platform {
            pub use crate::names::platform::{MajorMinor, Platform};
        }

        pub mod project {
            pub use crate::manifest::project::{
                Location, Project, ProjectSettings as Settings, Specifiers,
            };
        }

        pub mod recipe {
            pub use crate::recipes::recipe::{Recipe, Variant, Words, Wrap};
        }

        pub mod relpath {
            pub use crate::names::relpath::{RelPath, folders_above};
        }

        pub mod shebang {
            pub use crate::binary::shebang::Script;
        }

        pub mod shell {
            pub use crate::text::shell::quote;
        }

        pub mod signing {
            pub use crate::names::signing::{PublicKey, SecretKey};
        }

        pub mod source_recipe {
            pub use crate::recipes::source_recipe::{Build, Origin, Source, SourceRecipe, System};
        }

        pub mod spec {
            pub use crate::recipes::spec::{Constraint, PackageSpec, is_shallow};
        }

        pub mod text {
            pub use crate::text::read;
        }

        pub mod variables {
            pub use crate::recipes::variables::{Value, Variables};
        }

        pub mod wheel {
            pub use crate::python::{
                CompatibleTags, EntryPoint, Metadata, SDIST_SUFFIXES, Tag, WheelName, entry_points,
                only_python, parse_requirement, parse_specifiers, resolving_fields, sdist_version,
                usual_abi,
            };
        }

        pub mod zip_writer {
            pub use crate::archive::zip_writer::{ZipMember as Member, directory};
        }
    }

    pub mod disk {
        pub use crate::os::disk::{
            Access, WRITE_BEHIND, abandon_files, close, file_within, if_present, is_absent, lock,
            map_file, parsed_names, persist, remove_tree, set_mode, start_writing_out,
            sync_file_system, sync_folder, temporary_beside, touch, write_atomically, write_file,
        };

        pub mod process {
            pub use crate::os::disk::process::{has_ended, id, own_id};
        }
    }

    pub mod parallel {
        pub use crate::os::parallel::{Pipeline, SMALL_REQUESTS, map, map_on, relay};
    }

    pub mod sandbox {
        pub use crate::os::sandbox::{HELPER_COMMAND, Root, Spec, probe, run, run_helper};

        pub mod resources {
            pub use crate::os::sandbox::resources::{Resources as Machine, jobs};
        }
    }
}

pub(crate) mod catalog {
    pub use crate::lock::{DEFAULT_CHANNEL, Patch};
    pub use crate::names::closure_id::{DRIVER_STUB, MAIN};
    pub use crate::released::outline::serves;
}

pub(crate) mod profile {
    pub use crate::lock::{Difference, Graph, Node};
    pub use crate::manifest::{Editor, ManifestEntry as Entry, Origin, Requirement, Section};
    pub use crate::released::definition::Definition;
    pub use crate::resolve::search::Search;

    pub mod host {
        pub use crate::os::host::glibc;
    }
}

pub(crate) mod realise {
    pub use crate::build::BuildOptions;
    pub use crate::plan::Hook;
    pub use crate::plan::revisions::ALL as REVISIONS;
    pub use crate::released::job::{Input, Job, Seed};
    pub use crate::released::realiser::Realiser;

    pub mod commands {
        pub use crate::plan::commands::{Command, Commands, present, select};
        pub use crate::released::realiser::in_listing;
    }

    pub mod logs {
        pub use crate::build::logs::{Log, find, kept_folders};
    }

    pub mod pyproject {
        pub use crate::build::pyproject::BuildSystem;
    }
}

pub(crate) mod resolve {
    pub use crate::released::update::Update;
}

pub(crate) mod pypi {
    pub use crate::python::{Target, parse_requirement};
}
