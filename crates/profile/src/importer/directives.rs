//! The `#include` directives of headers on this host, as evidence for repairing header spans.

use foldhash::HashMap;
use regex::bytes::Regex;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::SystemTime;

/// Larger files are generated data, and are not scanned.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// All directives of one file, whatever their preprocessor conditions.
#[derive(Default)]
pub(super) struct Directives {
    /// As spelled, without leading `./` and `../` components.
    names: Vec<String>,
    has_macro_include: bool,
}

impl Directives {
    /// Returns `None` if `path` is not readable, or was modified after `compile_time`.
    pub fn load(path: &Path, compile_time: Option<SystemTime>) -> Option<Arc<Self>> {
        type Cache = HashMap<(PathBuf, SystemTime), Arc<Directives>>;
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        let lock_cache = || CACHE.lock().expect("the lock is not poisoned");
        let metadata =
            path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
        let modified = metadata.modified().ok().filter(|&modified| compile_time.is_none_or(|time| modified <= time))?;
        let key = (path.to_owned(), modified);
        if let Some(cached) = lock_cache().get(&key) {
            return Some(cached.clone());
        }
        let directives = Arc::new(Self::parse(&std::fs::read(path).ok()?));
        lock_cache().insert(key, directives.clone());
        Some(directives)
    }

    fn parse(source: &[u8]) -> Self {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
            let line_start = r"(?m-u)^(?:\xEF\xBB\xBF)?(?:.*\*/)?[ \t]*";
            let directive = r#"#[ \t]*(?:include_next|include|import)\b[ \t]*(?:[<"]([^>"\n]*))?"#;
            Regex::new(&[line_start, directive].concat()).expect("a valid regex")
        });
        let mut directives = Self::default();
        for directive in DIRECTIVE.captures_iter(source) {
            match directive.get(1) {
                Some(name) => {
                    let name = String::from_utf8_lossy(name.as_bytes());
                    directives.names.push(crate::symbol::normalize_path(&name).trim_start_matches("../").to_owned());
                }
                None => directives.has_macro_include = true,
            }
        }
        directives
    }

    /// Whether a directive names `header_path`. Returns `None` if a macro or a header map could name it.
    pub fn has_include(&self, header_path: &str) -> Option<bool> {
        let header_path = Path::new(header_path);
        if self.names.iter().any(|name| header_path.ends_with(name)) {
            return Some(true);
        }
        let has_same_file_name = self.names.iter().any(|name| Path::new(name).file_name() == header_path.file_name());
        (!self.has_macro_include && !has_same_file_name).then_some(false)
    }
}
