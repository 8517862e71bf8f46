# A compile-time benchmark for pull requests. Copy it to .github/workflows/, and list the benchmarks
# under `compile_time.pull_request` in ci/matrix.yaml. The runners need ck-build-analysis, jq, gh and
# the project's compilers; to use an entry's `gpu` or `launch_args`, put them in `runs-on` or the bench step.
name: Compile time

on: pull_request

permissions:
  contents: read

concurrency:
  group: compile-time-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  matrix:
    runs-on: self-hosted
    continue-on-error: true
    outputs:
      enabled: ${{ steps.matrix.outputs.compile_time_enabled }}
      matrix: ${{ steps.matrix.outputs.compile_time_matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The checkout is a merge commit; the skip tag is in its parent's message.
          fetch-depth: 2
          persist-credentials: false
      - id: matrix
        env:
          HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        run: ck-build-analysis ci matrix ci/matrix.yaml --head "$HEAD_COMMIT"

  bench:
    name: ${{ matrix.name }}
    needs: matrix
    if: needs.matrix.outputs.enabled == 'true'
    runs-on: self-hosted
    # A failed benchmark never blocks a merge.
    continue-on-error: true
    permissions:
      contents: read
      pull-requests: write
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.matrix.outputs.matrix) }}
    env:
      # Passed as a variable, so that no text of the entry is ever read as shell code.
      ENTRY: ${{ toJSON(matrix) }}
      RESULTS: build/ci-bench/compile_time
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Build the baseline and the pull request
        continue-on-error: true
        run: |
          get_field() { jq -r "$1" <<<"$ENTRY"; }
          get_field .slices_json >"$RUNNER_TEMP/slices.json"
          mapfile -t targets < <(get_field '.targets_json | fromjson[] | "--target=" + .')
          mapfile -t extra_arguments < <(get_field .args | xargs -r printf '%s\n')
          ck-build-analysis ci bench --build-dir build/ci-bench --preset "$(get_field .preset)" \
            --baseline-ref "$(get_field .baseline_ref)" "${targets[@]}" "${extra_arguments[@]}" \
            -- --slices "$RUNNER_TEMP/slices.json"
      - name: Write the comment
        run: |
          printf '%s\n' "$ENTRY" >"$RUNNER_TEMP/config.json"
          # If summary.json is missing, this command writes a comment that reports it, and then fails.
          ck-build-analysis ci comment --summary "$RESULTS/event_reports/summary.json" \
            --config "$RUNNER_TEMP/config.json" --output "$RUNNER_TEMP/comment.md" \
            --artifacts-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" || true
          cat "$RUNNER_TEMP/comment.md" >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: compile-time-${{ matrix.id }}-reports
          path: ${{ env.RESULTS }}/event_reports
          retention-days: ${{ matrix.artifact_retention_days }}
      - uses: actions/upload-artifact@v4
        with:
          name: compile-time-${{ matrix.id }}-traces-current
          path: ${{ env.RESULTS }}/raw_traces
          retention-days: ${{ matrix.artifact_retention_days }}
      - uses: actions/upload-artifact@v4
        with:
          name: compile-time-${{ matrix.id }}-traces-baseline
          path: ${{ env.RESULTS }}/baseline_raw_traces
          retention-days: ${{ matrix.artifact_retention_days }}
      - uses: actions/upload-artifact@v4
        with:
          name: compile-time-${{ matrix.id }}-perfetto
          path: ${{ env.RESULTS }}/perfetto_traces
          retention-days: ${{ matrix.artifact_retention_days }}
      - uses: actions/upload-artifact@v4
        with:
          name: compile-time-${{ matrix.id }}-comment
          path: ${{ runner.temp }}/comment.md
          retention-days: ${{ matrix.artifact_retention_days }}
      - name: Post the comment, or replace the last one
        if: matrix.comment == 'true'
        # A fork's token may not comment; the step summary has the same text.
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          PR_NUMBER: ${{ github.event.pull_request.number }}
          COMMENT_MARKER: <!-- ${{ matrix.comment_header }} -->
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          comment_filter='.[] | select(.user.type == "Bot" and (.body | contains(env.COMMENT_MARKER))) | .id'
          comment_id=$(gh api --paginate "$issues/$PR_NUMBER/comments" --jq "$comment_filter" | tail -n 1)
          { cat "$RUNNER_TEMP/comment.md"; printf '%s\n' "$COMMENT_MARKER"; } >"$RUNNER_TEMP/body.md"
          if [[ -n "$comment_id" ]]; then
            gh api --silent --method PATCH "$issues/comments/$comment_id" --field "body=@$RUNNER_TEMP/body.md"
          else
            gh api --silent "$issues/$PR_NUMBER/comments" --field "body=@$RUNNER_TEMP/body.md"
          fi
