/* A library that is preloaded into GCC's cc1 and cc1plus, and writes one trace for each process: the executed
   #include directives, the number of lines that each file contributes, and the report of -ftime-report.
   "GCC" in docs/architecture.md gives the reasons, and docs/file-formats.md the format.

   It uses symbols that GCC exports for plugins. They are weak, so the library is inactive in every other program. */

#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The first members of libcpp's cpp_callbacks. A source location has 32 bits up to GCC 14, and 64 bits later. */
struct callbacks {
    void (*line_change)(void *reader, const void *token, int is_in_macro_arguments);
    void (*file_change)(void *reader, const void *line_map);
    void *directory_change;
    void (*include)(void *reader, uintptr_t location, const char *directive, const char *name, int is_angled,
                    const void *comments);
};

#define GCC_SYMBOL(mangled_name) __asm__(mangled_name) __attribute__((weak))
extern void *parse_in GCC_SYMBOL("parse_in");
struct callbacks *cpp_get_callbacks(void *reader) GCC_SYMBOL("_Z17cpp_get_callbacksP10cpp_reader");
void *cpp_get_buffer(void *reader) GCC_SYMBOL("_Z14cpp_get_bufferP10cpp_reader");
void *cpp_get_prev(void *buffer) GCC_SYMBOL("_Z12cpp_get_prevP10cpp_buffer");
void *cpp_get_file(void *buffer) GCC_SYMBOL("_Z12cpp_get_fileP10cpp_buffer");
const char *cpp_get_path(void *file) GCC_SYMBOL("_Z12cpp_get_pathP9_cpp_file");
void timevar_init(void) GCC_SYMBOL("_Z12timevar_initv");

/* Null if the library is inactive. */
static FILE *trace;
static struct callbacks original;
static unsigned long line_count;
/* Whether the command line requests the time report, which must then reach stderr as well. */
static int is_report_requested;
static long report_offset = -1;
static int original_stderr = -1;

static void write_time(const char *keyword) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    fprintf(trace, "%s %lld\n", keyword, now.tv_sec * 1000000LL + now.tv_nsec / 1000);
}

static void write_line_count(void) {
    if (line_count > 0) fprintf(trace, "lines %lu\n", line_count);
    line_count = 0;
}

static void handle_line_change(void *reader, const void *token, int is_in_macro_arguments) {
    line_count++;
    if (original.line_change) original.line_change(reader, token, is_in_macro_arguments);
}

static void handle_file_change(void *reader, const void *line_map) {
    void *current_file = NULL, *inner_file = NULL;
    int depth = 0;
    for (void *buffer = cpp_get_buffer(reader); buffer; buffer = cpp_get_prev(buffer)) {
        /* A _Pragma operator has a buffer of its own, in the same file. */
        void *file = cpp_get_file(buffer);
        if (!file || file == inner_file) continue;
        if (depth++ == 0) current_file = file;
        inner_file = file;
    }
    write_line_count();
    if (current_file) fprintf(trace, "file %d %s\n", depth - 1, cpp_get_path(current_file));
    original.file_change(reader, line_map);
}

static void handle_include(void *reader, uintptr_t location, const char *directive, const char *name, int is_angled,
                           const void *comments) {
    fprintf(trace, "%s %c%s\n", directive, is_angled ? '<' : '"', name);
    if (original.include) original.include(reader, location, directive, name, is_angled, comments);
}

static void read_command_line(void) {
    FILE *command_line = fopen("/proc/self/cmdline", "re");
    char *argument = NULL;
    size_t capacity = 0;
    if (!command_line) return;
    while (getdelim(&argument, &capacity, '\0', command_line) > 0) {
        if (!strcmp(argument, "-ftime-report")) is_report_requested = 1;
        if (!strncmp(argument, "__CUDA_ARCH__=", 14)) fprintf(trace, "cuda_arch %s\n", argument + 14);
    }
    free(argument);
    fclose(command_line);
}

__attribute__((constructor)) static void start_trace(void) {
    const char *directory = getenv("CK_BUILD_ANALYSIS_GCC_TRACES");
    char *path;
    if (!directory || !&parse_in || !timevar_init) return;
    if (!cpp_get_callbacks || !cpp_get_buffer || !cpp_get_prev || !cpp_get_file || !cpp_get_path) return;
    if (asprintf(&path, "%s/%ld.gcc-trace", directory, (long)getpid()) < 0) return;
    trace = fopen(path, "w+e");
    free(path);
    if (!trace) return;
    fputs("gcc-trace 1\n", trace);
    write_time("start");
    read_command_line();
    /* This starts the timers as -ftime-report does, but leaves DW_AT_producer, and therefore the object, unchanged. */
    if (getenv("CK_BUILD_ANALYSIS_GCC_TIMERS")) timevar_init();
}

__attribute__((destructor)) static void finish_trace(void) {
    if (!trace) return;
    if (report_offset < 0) {
        write_line_count();
        write_time("end");
        return;
    }
    char buffer[4096];
    ssize_t byte_count;
    dup2(original_stderr, STDERR_FILENO);
    while (is_report_requested && (byte_count = pread(fileno(trace), buffer, sizeof buffer, report_offset)) > 0) {
        fwrite(buffer, 1, byte_count, stderr);
        report_offset += byte_count;
    }
}

/* GCC has set its own callbacks by the time that it reads the source file. */
ssize_t read(int descriptor, void *buffer, size_t byte_count) {
    struct iovec vector = {buffer, byte_count};
    if (trace && parse_in && !original.file_change && cpp_get_callbacks(parse_in)->file_change) {
        struct callbacks *callbacks = cpp_get_callbacks(parse_in);
        original = *callbacks;
        callbacks->line_change = handle_line_change;
        callbacks->file_change = handle_file_change;
        callbacks->include = handle_include;
    }
    return readv(descriptor, &vector, 1);
}

/* Up to GCC 14, the timers call times() around every name lookup, which can triple the compile time. Its result
   has a resolution of 10 ms, so one system call per tick of the coarse clock gives the same report. */
clock_t times(struct tms *result) {
    static struct tms cached_result;
    static clock_t cached_ticks;
    static long cached_at_ns = -1;
    struct timespec now;
    if (!trace) return syscall(SYS_times, result);
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec != cached_at_ns) cached_ticks = syscall(SYS_times, &cached_result);
    cached_at_ns = now.tv_nsec;
    *result = cached_result;
    return cached_ticks;
}

/* The report is GCC's last output, and `format` identifies its heading. stderr is redirected only from there on, so
   diagnostics keep their colours, width and order. */
static void redirect_report(FILE *stream, const char *format) {
    if (!trace || stream != stderr || report_offset >= 0 || strncmp(format, "\n%-35s", 6)) return;
    write_line_count();
    write_time("end");
    fflush(trace);
    fflush(stderr);
    report_offset = ftell(trace);
    original_stderr = dup(STDERR_FILENO);
    dup2(fileno(trace), STDERR_FILENO);
}

#define FORWARD_TO_VFPRINTF                           \
    va_list arguments;                                \
    redirect_report(stream, format);                  \
    va_start(arguments, format);                      \
    int result = vfprintf(stream, format, arguments); \
    va_end(arguments);                                \
    return result

int fprintf(FILE *stream, const char *format, ...) { FORWARD_TO_VFPRINTF; }

/* A GCC that was built with _FORTIFY_SOURCE calls this function instead. */
int __fprintf_chk(FILE *stream, int level, const char *format, ...) { FORWARD_TO_VFPRINTF; }
