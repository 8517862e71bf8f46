//! The project that the benchmark builds, and the edits that it makes.

use anyhow::{Context, Result, ensure};
use ck_build_analysis::testing::run_git;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The target whose units take 0.2 to 0.5 s.
pub const SHORT_TARGET: &str = "subject";
/// The target with one unit of about 2 s.
pub const LONG_TARGET: &str = "records";

#[derive(Debug, Clone, Copy)]
pub enum Compiler {
    Clang,
    Gcc,
}

#[derive(Clone, Copy)]
pub enum Edit {
    None,
    /// Adds a comment to a header that every unit includes. The work is unchanged, so the verdict rests on times.
    Comment,
    Regression(&'static Regression),
}

/// Each `amount` adds 5% to the unit's CPU time with clang 19 or GCC 12.
pub enum Injection {
    Instantiations {
        variable: &'static str,
        amount: u32,
        family: &'static str,
    },
    /// `#` in `declaration` becomes a serial number.
    Declarations {
        header: &'static str,
        amount: u32,
        declaration: &'static str,
    },
    KernelLength {
        variable: &'static str,
        amount: u32,
        arch: &'static str,
    },
}

pub struct Regression {
    pub compiler: Compiler,
    pub target: &'static str,
    pub unit: &'static str,
    injection: Injection,
}

const FUNCTION: &str = "inline double convert#(double a, int b) { return b > # ? a * # + b : a - b; }";
const RECORD: &str = "struct Record# { int id = #; double weight; bool heavy() const { return weight > id; } };";

const fn add_instantiations(variable: &'static str, amount: u32, family: &'static str) -> Injection {
    Injection::Instantiations { variable, amount, family }
}

const fn add_declarations(header: &'static str, amount: u32, declaration: &'static str) -> Injection {
    Injection::Declarations { header, amount, declaration }
}

const fn lengthen_kernel(variable: &'static str, amount: u32, arch: &'static str) -> Injection {
    Injection::KernelLength { variable, amount, arch }
}

const fn create_short_regression(compiler: Compiler, unit: &'static str, injection: Injection) -> Regression {
    Regression { compiler, target: SHORT_TARGET, unit, injection }
}

/// The trials cycle through this array. Its length is odd, so each element is built both with and without load.
pub static REGRESSIONS: [Regression; 11] = [
    create_short_regression(Compiler::Clang, "layout.cpp", add_instantiations("MORE_SLOTS", 8, "subject::Slot")),
    create_short_regression(Compiler::Gcc, "table.cpp", add_declarations("columns.hpp", 395, RECORD)),
    create_short_regression(Compiler::Clang, "kernels.cpp", lengthen_kernel("MORE_TAPS_GFX942", 23, "gfx942")),
    create_short_regression(Compiler::Clang, "layout.cpp", add_declarations("units.hpp", 410, FUNCTION)),
    create_short_regression(Compiler::Gcc, "layout.cpp", add_instantiations("MORE_STRIDES", 305, "subject::Stride")),
    create_short_regression(Compiler::Clang, "table.cpp", add_instantiations("MORE_COLUMNS", 215, "subject::Stride")),
    create_short_regression(Compiler::Clang, "table.cpp", add_declarations("columns.hpp", 300, RECORD)),
    create_short_regression(Compiler::Gcc, "layout.cpp", add_declarations("units.hpp", 460, FUNCTION)),
    create_short_regression(Compiler::Clang, "kernels.cpp", lengthen_kernel("MORE_TAPS_GFX90A", 23, "gfx90a")),
    Regression {
        compiler: Compiler::Clang,
        target: LONG_TARGET,
        unit: "records.cpp",
        injection: add_instantiations("MORE_RECORDS", 1, "subject::"),
    },
    create_short_regression(Compiler::Clang, "layout.cpp", add_instantiations("MORE_STRIDES", 230, "subject::Stride")),
];

impl Regression {
    /// `cause` is an element of a comparison's `causes`.
    pub fn is_explained_by(&self, cause: &Value) -> bool {
        let name = cause["name"].as_str().unwrap_or_default();
        match self.injection {
            Injection::Instantiations { family, .. } => cause["kind"] == "template" && name.starts_with(family),
            Injection::Declarations { header, .. } => cause["kind"] == "header" && name == header,
            Injection::KernelLength { arch, .. } => cause["kind"] == "back-end" && cause["architectures"][0] == arch,
        }
    }
}

/// A committed copy of `benches/noise/project` for each compiler.
pub struct Fixture {
    directory: PathBuf,
}

impl Fixture {
    pub fn new(directory: &Path) -> Result<Self> {
        let fixture = Self { directory: directory.to_owned() };
        for (compiler, programs) in [(Compiler::Clang, ["clang++-19", "clang++"]), (Compiler::Gcc, ["g++-12", "g++"])] {
            let program = programs.into_iter().find(|program| which::which(program).is_ok());
            let program = program.with_context(|| format!("the benchmark needs {}", programs.join(" or ")))?;
            let root = fixture.get_root(compiler);
            fs::create_dir_all(&root)?;
            for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/noise/project").read_dir()? {
                let entry = entry?;
                fs::copy(entry.path(), root.join(entry.file_name()))?;
            }
            fs::write(
                root.join("ck-build-analysis.toml"),
                format!("[build]\ncompiler = '{program}'\ngpu = 'gfx942'\n"),
            )?;
            run_git(&root, ["init", "--quiet"])?;
            run_git(&root, ["add", "--all"])?;
            run_git(
                &root,
                ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Start"],
            )?;
        }
        Ok(fixture)
    }

    fn get_root(&self, compiler: Compiler) -> PathBuf {
        self.directory.join(format!("{compiler:?}"))
    }

    /// Applies `edit`, runs `--baseline-ref HEAD` with default flags, reverts `edit`, and returns the JSON.
    pub fn compare_with_head(&self, compiler: Compiler, target: &str, edit: Edit) -> Result<Value> {
        let root = self.get_root(compiler);
        apply_edit(&root, edit)?;
        let output = Command::new(env!("CARGO_BIN_EXE_ck-build-analysis"))
            .current_dir(&root)
            .env("XDG_CACHE_HOME", self.directory.join("cache"))
            .args(["run", target, "--host", "--baseline-ref=HEAD", "--json=-"])
            .output()?;
        ensure!(output.status.success(), "the comparison failed:\n{}", String::from_utf8_lossy(&output.stderr));
        run_git(&root, ["checkout", "--quiet", "."])?;
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

fn apply_edit(root: &Path, edit: Edit) -> Result<()> {
    let edit_file = |name: &str, transform: &dyn Fn(String) -> String| {
        Ok(fs::write(root.join(name), transform(fs::read_to_string(root.join(name))?))?)
    };
    match edit {
        Edit::None => Ok(()),
        Edit::Comment => edit_file("shape.hpp", &|text| text + "// A comment.\n"),
        Edit::Regression(regression) => match regression.injection {
            Injection::Instantiations { variable, amount, .. } | Injection::KernelLength { variable, amount, .. } => {
                edit_file(regression.unit, &|text| format!("#undef {variable}\n#define {variable} {amount}\n{text}"))
            }
            Injection::Declarations { header, amount, declaration } => edit_file(header, &|mut text| {
                text.extend((0..amount).map(|serial| declaration.replace('#', &serial.to_string()) + "\n"));
                text
            }),
        },
    }
}
