//! Progress and warning lines on stderr. `eprintln!` would panic after the terminal or pipe has closed, and lose a
//! finished build.

macro_rules! log_info {
    ($($argument:tt)*) => {
        $crate::system::output::write_stderr(&(format!($($argument)*) + "\n"))
    };
}

macro_rules! log_warning {
    ($($argument:tt)*) => {
        log_info!("warning: {}", format_args!($($argument)*))
    };
}
