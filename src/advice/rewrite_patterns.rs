//! The non-recursive replacements that recursion advice suggests.

pub(super) struct RewritePattern {
    pub change: &'static str,
    /// C++17 code.
    pub example: &'static str,
}

/// Selects a pattern by keywords in `template_name`, because a trace has no source code that shows what the recursion
/// computes.
pub(super) fn select_rewrite_pattern(template_name: &str) -> RewritePattern {
    let name = template_name.trim_end_matches(['<', '>', '(', ')']).to_lowercase();
    let contains_any = |keywords: &[&str]| keywords.iter().any(|keyword| name.contains(keyword));
    if contains_any(&["sort", "uniq", "scan", "inverse", "reverse", "filter", "insert", "shuffle"]) {
        ARRAY_LOOP
    } else if contains_any(&["static_for", "constexpr_for", "for_each", "unroll", "repeat", "loop"]) {
        CALL_FOLD
    } else if contains_any(&["gen", "make", "iota", "range", "indices"]) {
        INTEGER_SEQUENCE
    } else if contains_any(&["find", "search", "index_of", "contains"]) {
        SEARCH_LOOP
    } else if contains_any(&["nth", "type_at", "tuple_element"]) {
        PACK_ELEMENT
    } else {
        FOLD
    }
}

const ARRAY_LOOP: RewritePattern = RewritePattern {
    change: "Compute the values in a constexpr function, with an ordinary loop over an array, and expand the result once. \
        Each use then needs a fixed number of instantiations. If the elements have different types, build the result \
        with one pack expansion over the indices.",
    example: "template <int... Values> constexpr auto computed() {
    std::array<int, sizeof...(Values)> values{Values...};
    // Sort, scan or filter `values` here, with ordinary loops.
    return values;
}
template <int... Values> constexpr auto computed_v = computed<Values...>();
template <int... Values, std::size_t... Is>
auto expand(std::index_sequence<Is...>) -> std::integer_sequence<int, computed_v<Values...>[Is]...>;",
};

const CALL_FOLD: RewritePattern = RewritePattern {
    change: "Generate the indices with `std::make_integer_sequence`, and make the calls in one fold expression. Copy the \
        attributes of the existing loop, such as `__device__`, to both functions.",
    example: "template <class F, int... Is> constexpr void repeat(F& body, std::integer_sequence<int, Is...>) {
    (body(std::integral_constant<int, Is>{}), ...);
}
template <int N, class F> constexpr void repeat(F body) { repeat(body, std::make_integer_sequence<int, N>{}); }",
};

const INTEGER_SEQUENCE: RewritePattern = RewritePattern {
    change: "Generate the indices with `std::make_integer_sequence` or clang's builtin `__make_integer_seq`, and compute \
        the elements in one pack expansion.",
    example: "template <class F, int... Is>
auto applied(std::integer_sequence<int, Is...>) -> std::integer_sequence<int, F{}(Is)...>;
template <int N, class F> using generated = decltype(applied<F>(std::make_integer_sequence<int, N>{}));",
};

const SEARCH_LOOP: RewritePattern = RewritePattern {
    change: "Expand the parameter pack into an array, and search the array with a loop in a constexpr function.",
    example: "template <class T, class... Ts> constexpr int index_of() {
    constexpr bool matches[] = {std::is_same_v<T, Ts>..., true};
    int index = 0;
    while (!matches[index]) ++index;
    return index;
}",
};

const PACK_ELEMENT: RewritePattern = RewritePattern {
    change: "Index the parameter pack with the builtin `__type_pack_element`. Check for it with `__has_builtin`.",
    example: "template <std::size_t I, class... Ts> using nth = __type_pack_element<I, Ts...>;",
};

const FOLD: RewritePattern = RewritePattern {
    change: "Process all the elements in one instantiation. For a parameter pack, use a fold expression or a pack \
        expansion. For recursion on an integer, use a loop in a constexpr function.",
    example: "template <int... Values> constexpr int sum = (0 + ... + Values);
template <class F, class T, class... Ts> constexpr T reduce(F f, T result, Ts... rest) {
    ((result = f(result, rest)), ...);
    return result;
}",
};
