//! Output files that appear whole or not at all, and never in place of the input.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::NamedTempFile;

/// A path that has been found fit to write to.
#[derive(PartialEq)]
pub struct Destination {
    /// With links resolved, so that a link's target is replaced and not the link.
    path: PathBuf,
    /// A pipe or a device, such as `/dev/stdout`, must be written to rather than replaced.
    is_stream: bool,
}

impl Destination {
    /// Finds out, before the work is done, whether its result could be saved.
    pub fn new(path: &Path, input: Option<&Handle>) -> Result<Self, String> {
        Self::check(path, input).map_err(cannot_write(path))
    }

    fn check(path: &Path, input: Option<&Handle>) -> io::Result<Self> {
        let (path, is_stream) = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(found) if !found.is_file() => (path.to_owned(), true),
            Ok(found) if found.permissions().readonly() => {
                return Err(io::Error::other("it is read-only"));
            }
            Ok(_) if input == Some(&Handle::from_path(path)?) => {
                return Err(io::Error::other("that would overwrite the input"));
            }
            Ok(_) if Handle::stdout().ok() == Some(Handle::from_path(path)?) => {
                return Err(io::Error::other("the report is being printed to that file"));
            }
            Ok(_) => (path.canonicalize()?, false),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(error) => {
                let path = std::path::absolute(path)?;
                let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
                (folder.canonicalize()?.join(name), false)
            }
        };
        let destination = Self { path, is_stream };
        if !is_stream {
            destination.temporary()?;
        }
        Ok(destination)
    }

    /// Writes the contents beside the destination, which stays as it is until [`Draft::publish`].
    pub fn draft(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Draft<'_>, String> {
        let write = || {
            let temporary = (!self.is_stream).then(|| self.temporary()).transpose()?;
            let mut file = match &temporary {
                Some(temporary) => temporary.as_file().try_clone()?,
                None => OpenOptions::new().append(true).open(&self.path)?,
            };
            contents(&mut file)?;
            Ok(Draft { temporary, path: &self.path })
        };
        write().map_err(cannot_write(&self.path))
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        // Opened as any new file is, since `tempfile`'s own are readable by their owner alone.
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let folder = self.path.parent().unwrap_or(&self.path);
        let temporary = tempfile::Builder::new().prefix(".residua").make_in(folder, create)?;
        if let Ok(existing) = fs::metadata(&self.path) {
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        Ok(temporary)
    }
}

/// A complete file that is removed if dropped.
pub struct Draft<'a> {
    temporary: Option<NamedTempFile>,
    path: &'a Path,
}

impl Draft<'_> {
    pub fn publish(self) -> Result<(), String> {
        if let Some(temporary) = self.temporary {
            temporary
                .persist(self.path)
                .map_err(io::Error::from)
                .map_err(cannot_write(self.path))?;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot write {}: {error}", path.display())
}
