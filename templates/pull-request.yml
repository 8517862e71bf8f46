# Save as .github/workflows/compile-times.yml. The paths are those of the machine that generated
# this file, so use that machine as the runner.
name: Compile times

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: compile-times-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    # A build runs the pull request's code, so pull requests from forks are skipped.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge commit, and the base as its first parent
          submodules: recursive
          persist-credentials: false
      - name: Build and compare the base and the pull request
        working-directory: __DIRECTORY__
        env:
__ENVIRONMENT__
        run: |
          __COMMAND__ \
            --baseline-ref HEAD^1 --fail-on-regression --output "$RUNNER_TEMP/compile-times.md"
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PR_NUMBER: ${{ github.event.pull_request.number }}
        run: |
          report="$RUNNER_TEMP/compile-times.md"
          [ -s "$report" ] || exit 0
          cat "$report" >>"$GITHUB_STEP_SUMMARY"
          issues="repos/$GITHUB_REPOSITORY/issues"
          comment_filter='.[] | select(.user.type == "Bot" and (.body | startswith("### Compile time"))) | .id'
          comment_id=$(gh api --paginate "$issues/$PR_NUMBER/comments" --jq "$comment_filter" | tail -n 1)
          if [ -n "$comment_id" ]; then
            gh api --silent --method PATCH "$issues/comments/$comment_id" --field "body=@$report"
          else
            gh api --silent "$issues/$PR_NUMBER/comments" --field "body=@$report"
          fi
