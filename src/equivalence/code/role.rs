//! Classifies symbols of the C++ runtime and the standard library by their mangled names.

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Role {
    #[default]
    Other,
    /// The guard of a variable with dynamic initialization.
    Guard,
    /// The constructor of `std::ios_base::Init`.
    StreamInitializer,
    /// A runtime or library symbol that changes only the heap and the memory that its arguments point to.
    SideEffectFree,
    StandardLibrary,
}

const SIDE_EFFECT_FREE_NAMES: &str = "__cxa_atexit __dso_handle __cxa_guard_acquire __cxa_guard_release \
    __cxa_guard_abort __cxa_begin_catch __cxa_end_catch __cxa_rethrow __cxa_pure_virtual __clang_call_terminate \
    __gxx_personality_v0 _Unwind_Resume __stack_chk_fail _ZSt9terminatev memchr memcmp memcpy memmove memset strlen";
/// `operator new` and `delete`, type information, `std::string`, `std::allocator` and the destructor of
/// `std::ios_base::Init`.
const SIDE_EFFECT_FREE_PREFIXES: &str = "llvm. _Znw _Zna _Zdl _Zda _ZTI _ZTVN10__cxxabiv1 _ZNSaI _ZNSs \
    _ZNSt7__cxx1112basic_string _ZNKSt7__cxx1112basic_string _ZNSt3__112basic_string _ZNSt8ios_base4InitD";

impl Role {
    pub fn from_name(name: &str) -> Self {
        let is_library_name = is_standard_library_name(name);
        let is_library_helper = || {
            let function_name =
                name.trim_start_matches("_ZSt").trim_start_matches(|digit: char| digit.is_ascii_digit());
            function_name.starts_with("__throw_") || function_name.starts_with("_Rb_tree_")
        };
        if name.starts_with("_ZGV") && !is_library_name {
            Self::Guard
        } else if name.starts_with("_ZNSt8ios_base4InitC") || name.starts_with("_ZNSt3__18ios_base4InitC") {
            Self::StreamInitializer
        } else if SIDE_EFFECT_FREE_NAMES.split(' ').any(|known_name| known_name == name)
            || SIDE_EFFECT_FREE_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
            || name.starts_with("_ZNSt3__18ios_base4InitD")
            || (is_library_name && is_library_helper())
        {
            Self::SideEffectFree
        } else if is_library_name {
            Self::StandardLibrary
        } else {
            Self::Other
        }
    }

    pub fn is_library(self) -> bool {
        !matches!(self, Self::Other | Self::Guard)
    }
}

/// Returns true for a name in `std` or `__gnu_cxx`, and for the vtable, type information or guard of such a name.
pub fn is_standard_library_name(name: &str) -> bool {
    let Some(encoding) = name.strip_prefix("_Z") else { return false };
    let special_name = ["TV", "TT", "TC", "TI", "TS", "GV"].iter().find_map(|prefix| encoding.strip_prefix(prefix));
    let scope = special_name.unwrap_or(encoding).trim_start_matches(['Z', 'N', 'K']);
    ["St", "Sa", "Sb", "Ss", "Si", "So", "Sd", "9__gnu_cxx"].iter().any(|prefix| scope.starts_with(prefix))
}
