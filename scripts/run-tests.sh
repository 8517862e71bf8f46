#!/bin/sh
# Runs all tests, then prints how many were skipped and why. The arguments go to `cargo test`.
set -u
# Each line is a test's name, a tab and what the test lacks. The name is empty if the test ran without it.
MISSING_TOOLS_FILE=$(mktemp)
export MISSING_TOOLS_FILE
trap 'rm -f "$MISSING_TOOLS_FILE"' EXIT

cargo test --locked --no-fail-fast "$@"
exit_code=$?
sort -u "$MISSING_TOOLS_FILE" | awk -F '\t' '
    $1 == "" { print "Tests that use several tools ran without " $2; next }
    !is_counted[$1]++ { test_count++; count_by_reason[$2]++ }
    END {
        for (reason in count_by_reason) print count_by_reason[reason] " skipped for lack of " reason
        print "Skipped tests: " test_count + 0
    }'
exit $exit_code
