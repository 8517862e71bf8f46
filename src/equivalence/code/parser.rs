//! Selects the parser for each part of a compiler's output.

use super::assembly::AssemblyParser;
use super::llvm::IrParser;
use super::module::Module;
use super::ptx::PtxParser;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    LlvmIr,
    /// GNU assembly. Under nvcc, one PTX file per architecture follows it.
    Assembly,
}

enum Language {
    LlvmIr(Box<IrParser>),
    Assembly(Box<AssemblyParser>),
    Ptx(Box<PtxParser>),
}

pub struct Parser {
    language: Language,
    modules: Vec<Module>,
    has_module_header: bool,
}

impl Language {
    fn finish(self) -> Module {
        match self {
            Self::LlvmIr(parser) => parser.finish(),
            Self::Assembly(parser) => parser.finish(),
            Self::Ptx(parser) => parser.finish(),
        }
    }
}

impl Parser {
    pub fn new(format: Format, arch: String) -> Self {
        let language = match format {
            Format::LlvmIr => Language::LlvmIr(Box::new(IrParser::new(arch))),
            Format::Assembly => Language::Assembly(Box::new(AssemblyParser::new(arch))),
        };
        Self { language, modules: Vec::new(), has_module_header: false }
    }

    pub fn parse_line(&mut self, line: &str) {
        self.has_module_header =
            self.has_module_header || line.starts_with("target triple") || line.starts_with("\t.file");
        if let Some(targets) = line.strip_prefix(".target sm_") {
            let arch = format!("sm_{}", targets.split(',').next().unwrap_or(targets).trim());
            let previous = std::mem::replace(&mut self.language, Language::Ptx(Box::new(PtxParser::new(arch))));
            return self.modules.push(previous.finish());
        }
        match &mut self.language {
            Language::LlvmIr(parser) => parser.parse_line(line),
            Language::Assembly(parser) => parser.parse_line(line),
            Language::Ptx(parser) => parser.parse_line(line),
        }
    }

    /// Fails on output in another format, which would otherwise be an empty module that equals any other.
    pub fn finish(mut self) -> Result<Vec<Module>, String> {
        self.modules.push(self.language.finish());
        if self.has_module_header { Ok(self.modules) } else { Err("the compiler printed no code for it".into()) }
    }
}
