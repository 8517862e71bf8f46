//! The division of a trace's time among kernels. The object is real, and the traces are synthetic so that each
//! expected time is exact.

use super::*;
use crate::support::{create_clang_trace, create_span};

const SOURCE: &str = r#"
enum class Mode { fast, exact };
template <class T, Mode M, int Default = 7> struct Grid {};
template <class G, bool HasLoop> __global__ void gemm(int* out) { *out = HasLoop; }
template __global__ void gemm<Grid<float, Mode::fast>, true>(int*);
template __global__ void gemm<Grid<float, Mode::fast>, false>(int*);
template __global__ void gemm<Grid<char, Mode::exact>, true>(int*);
"#;
const NAMES: [&str; 3] = [
    "gemm<Grid<float, Mode::fast>, true>",
    "gemm<Grid<float, Mode::fast>, false>",
    "gemm<Grid<char, Mode::exact>, true>",
];
const SYMBOLS: [&str; 3] = [
    "_Z4gemmI4GridIfL4Mode0ELi7EELb1EEvPi",
    "_Z4gemmI4GridIfL4Mode0ELi7EELb0EEvPi",
    "_Z4gemmI4GridIcL4Mode1ELi7EELb1EEvPi",
];

#[test]
fn shared_work_is_stated_apart_and_callees_count_toward_their_kernel() {
    if !require_tools(&["clang++-19"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write_file("a.cpp", [PRELUDE, SOURCE].concat());
    sandbox.run_tool("clang++-19", &[&HIP_FLAGS[..], &["--offload-arch=gfx90a", "-c", "a.cpp"]].concat());
    let instantiate = |name, start_us, duration_us| create_span("InstantiateFunction", name, start_us, duration_us);
    let host_spans = [
        create_span("InstantiateClass", "Device<float>", 0, 300),
        // The trace's order differs from the object's, so only the arguments can match the first two kernels.
        instantiate("Device<float>::run", 1000, 9000),
        instantiate(NAMES[1], 1000, 8000),
        // The later instance does not instantiate `table`, so it reuses it.
        instantiate("table<int>", 1000, 5000),
        // Neither does it instantiate `convert`, but only the other kernel of `Device<float>` can reuse this one.
        instantiate("convert<float>", 6000, 1000),
        instantiate("loop<8>", 7000, 1500),
        instantiate(NAMES[0], 9000, 400),
        instantiate("loop<9>", 9000, 100),
        // Of two spans with equal times, the later one is the parent.
        instantiate(NAMES[2], 20_000, 2000),
        instantiate("Device<char>::run", 20_000, 2000),
        instantiate("loop<4>", 20_000, 700),
        instantiate("unrelated<int>", 30_000, 6000),
    ];
    sandbox.write_file("a.json", create_clang_trace(40_000, host_spans));
    let optimize = |symbol: &str, start_us, duration_us| {
        create_span("DevirtSCCRepeatedPass", &format!("({symbol})"), start_us, duration_us)
    };
    let device_spans = [
        create_span("Backend", "", 0, 12_000),
        optimize(SYMBOLS[0], 0, 1000),
        optimize(SYMBOLS[1], 1000, 2000),
        optimize("_Z6helperv", 3000, 4000),
        optimize(SYMBOLS[2], 7000, 1000),
        create_span("GlobalOptPass", "[module]", 8000, 4000),
    ];
    sandbox.write_file("a-hip-amdgcn-amd-amdhsa-gfx90a.json", create_clang_trace(15_000, device_spans));

    let costs = run_json_report(&sandbox, &["kernel-cost", "."]);
    let get_times = |index: usize| {
        let row = find_row(&costs["kernels"], "symbol", SYMBOLS[index]);
        assert_eq!(row["name"], NAMES[index]);
        ["frontend_us", "backend_us"].map(|key| row[key].as_u64().unwrap())
    };
    // The module pass adds 50% to each back end.
    assert_eq!([0, 1, 2].map(get_times), [[400, 1500], [2000, 3000], [2000, 7500]]);
    let parts = ["kernel_us", "launcher_us", "shared_us", "other_us"].map(|key| &costs[key]);
    assert_eq!(parts, [16_400, 1900, 5000, 31_700]);
    // The kernels of `Device<float>` share `convert`, and the 300 + 600 µs of the class.
    let launcher = find_row(&find_row(&costs["groupings"], "by", "launcher")["groups"], "name", "Device<float>");
    assert_eq!([&launcher["total_us"], &launcher["launcher_us"]], [8800, 1900]);
    for (pattern, expected_us) in [("float", 8800), ("false", 5000)] {
        assert_eq!(run_json_report(&sandbox, &["kernel-cost", pattern, "."])["selection"]["total_us"], expected_us);
    }
}
