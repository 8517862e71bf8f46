# Save as .github/workflows/nightly-compile-times.yml. The paths are those of the machine that
# generated this file, so use that machine as the runner.
name: Nightly compile times

on:
  schedule:
    - cron: "__MINUTE__ __HOUR__ * * *" # UTC
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-compile-times

jobs:
  profile:
    runs-on: self-hosted
    timeout-minutes: 1200
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          clean: false # keeps the configured build directory
      - name: Profile and compare with recent nightly runs
        working-directory: __DIRECTORY__
        env:
__ENVIRONMENT__
        run: |
          __COMMAND__ \
            --fail-on-regression --output "$GITHUB_STEP_SUMMARY"
