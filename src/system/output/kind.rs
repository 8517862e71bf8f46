//! The kinds of output file, and how an existing file of each kind is recognized.

use regex::bytes::Regex;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// How much of an existing file is searched for a signature.
const SIGNATURE_SEARCH_BYTES: u64 = 1 << 20;
/// The start of a patch. `git apply` and `patch` skip the text before the first file.
pub const PATCH_HEADER: &str =
    "Written by ck-build-analysis optimize. Run `git apply` in the project's root directory.\n\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    Markdown,
    Json,
    Html,
    Profile,
    Patch,
    Csv,
    Parquet,
    StatisticsText,
    SummaryManifest,
    Timeline,
    FoldedStacks,
    PerfettoTrace,
    /// The file that `$GITHUB_OUTPUT` names. Other steps of a job append to it too.
    StepOutputs,
}

impl OutputKind {
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Markdown => "a Markdown report",
            Self::Json => "a JSON report",
            Self::Html => "an HTML report",
            Self::Profile => "a profile",
            Self::Patch => "a patch",
            Self::Csv => "a CSV table",
            Self::Parquet => "a Parquet table",
            Self::StatisticsText => "a statistics table",
            Self::SummaryManifest => "an event summary",
            Self::Timeline => "a timeline export",
            Self::FoldedStacks => "a folded-stack export",
            Self::PerfettoTrace => "a Perfetto export",
            Self::StepOutputs => "a step-output file",
        }
    }

    /// A regex that matches what any release has written for this kind. A format or an extension is
    /// not specific enough: traces are JSON, and a README is Markdown.
    fn get_signature(self) -> &'static str {
        match self {
            Self::Markdown => concat!(
                r"\A(# (Build Time Analysis Report|Build optimization: |Nightly compile times, |Compile-time history)|### Compile time: ",
                r"|## (Kernel cost\n|(Kernel|Function|Translation unit|LLVM pass|Variable|Concept|Expression) `)",
                r"|## ((Family|Template|Header) `|No advice\n|Rebuild cost\n|1\. .*\n\nSaves )|<!-- .* -->\n## \xE2\x8F\xB1)"
            ),
            Self::Json => r#"\A\{"schema_version":\d"#,
            Self::Html => r"\A<!doctype html>\n(.*\n){0,20}<title>Build time report</title>",
            Self::Profile => r"\ACK-PROFILE\r\n",
            Self::Csv => {
                r#"\A(rank,event_name|tu_input|"Name","Calls"|target,(created|jobs)|unit,(name|arch)|output,(kind|wall_us)|header,unit_count),|\Akind,message\r\n"#
            }
            Self::Patch => r"\AWritten by ck-build-analysis optimize\.",
            Self::Parquet => r"\APAR1",
            Self::StatisticsText => r"\A\s*CK-BUILD-ANALYSIS .*SUMMARY:",
            Self::SummaryManifest => r#"\A\{\s*"baseline_dir":"#,
            Self::Timeline => r#"\A\{"displayTimeUnit":"ms","traceEvents":\[.*"ck-build-analysis: "#,
            Self::FoldedStacks => r"\A.*;\((back end|parsing and the rest|templates|smaller)\).* \d+\n",
            Self::PerfettoTrace => r#"\A\{"traceEvents":\[.*[{,]"(original_name|exportedBy)":""#,
            Self::StepOutputs => r"\A\s*[\w.-]+(=|<<)",
        }
    }

    /// Whether the file at `path` is of this kind. An empty file, as `mktemp` creates, is of every kind.
    pub(super) fn matches_file(self, path: &Path) -> io::Result<bool> {
        if self == Self::PerfettoTrace && path.to_string_lossy().ends_with(super::trace_copies::EXPORT_SUFFIX) {
            return Ok(true);
        }
        let mut prefix = Vec::new();
        File::open(path)?.take(SIGNATURE_SEARCH_BYTES).read_to_end(&mut prefix)?;
        let signature = Regex::new(&format!("(?-u){}", self.get_signature())).expect("each signature is a valid regex");
        Ok(prefix.trim_ascii().is_empty() || signature.is_match(&prefix))
    }
}
