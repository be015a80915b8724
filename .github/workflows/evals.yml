# Copy this into your project, and change the install steps, the keyless command, the key and the values under `env`.
name: Evals

on:
  pull_request:
  push:
    branches: [main] # a pull request can read main's cache, but not another's
  schedule:
    - cron: "17 5 * * 1" # with fresh replies
    - cron: "17 5 * * 4" # GitHub drops a cache that goes unread for seven days
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  MODEL: openrouter/openai/gpt-6-luna[reasoning_effort=none,max_tokens=1000]
  MAX_COST: 1.25 # dollars a run: 200 games of at most 8 calls, each of at most 1,000 tokens in and 1,000 out
  BASELINE: evals/baselines/hosted.json

defaults:
  run:
    shell: bash

jobs:
  # It has no secret, so it serves forks too. It also checks every prompt snapshot.
  keyless:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install
        run: pip install '.[embedding]'
      - name: Play
        run: pytest evals --eval-baseline=evals/baselines/embedding.json --eval-markdown=summary.md
      - name: Summary
        if: always() && hashFiles('summary.md') != ''
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"

  paid:
    needs: keyless
    # GitHub gives no secret to a fork or to Dependabot.
    if: >-
      github.event_name != 'pull_request' ||
      (github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]')
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install
        run: pip install .

      # After a kill, the newest replies are in replies.sqlite-wal.
      - uses: actions/cache/restore@v6
        id: restore
        with:
          path: .evals/replies.sqlite*
          key: replies-
          restore-keys: replies-

      - name: Play
        id: play
        timeout-minutes: 60
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
          FRESH: ${{ github.event.schedule == '17 5 * * 1' }}
        run: |
          options=(--eval-json=reports/run.json --eval-html=reports/run.html --eval-markdown=reports/summary.md)
          if [ -f "$BASELINE" ]; then
            options+=(--eval-baseline="$BASELINE" --eval-stop-early)
          fi
          if [ "$FRESH" = true ]; then
            options+=(--eval-dir=reports/fresh) # an empty store, so that pull requests keep the replies they had
          fi
          # A cancel signals only the step's own process, hence exec.
          exec pytest evals --model "$MODEL" -n 32 --eval-max-cost "$MAX_COST" --eval-replies 365d "${options[@]}"

      # A run that bought nothing saves nothing, so its pull request goes on reading main's newest store.
      - uses: actions/cache/save@v6
        if: >-
          always() && hashFiles('.evals/replies.sqlite*') != '' &&
          steps.restore.outputs.cache-matched-key != format('replies-{0}', hashFiles('.evals/replies.sqlite*'))
        with:
          path: .evals/replies.sqlite*
          key: replies-${{ hashFiles('.evals/replies.sqlite*') }}

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: evals
          overwrite: true
          include-hidden-files: true
          path: |
            reports/
            .evals/replies.sqlite*

      - name: Ask for a baseline
        if: steps.play.outcome == 'success' && hashFiles(env.BASELINE) == ''
        run: |
          cat - reports/summary.md > request.md <<EOF
          ## ❌ There is no baseline, so nothing was compared

          To make this run the baseline, run these, and commit \`$BASELINE\`:

              gh run download $GITHUB_RUN_ID --name evals --dir /tmp/evals-$GITHUB_RUN_ID
              pytest-connections report /tmp/evals-$GITHUB_RUN_ID/reports/run.json --save-baseline $BASELINE

          EOF
          mv request.md reports/summary.md
          echo "::error::$BASELINE does not exist. The job's summary says how to save it."
          exit 1

      - name: Summary
        if: always()
        env:
          COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        run: |
          {
            echo "<!-- evals -->"
            cat reports/summary.md || echo "## ⚠️ The evals gave no result"
            echo
            echo "For $COMMIT: [log and reports]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)."
          } | tee comment.md >> "$GITHUB_STEP_SUMMARY"

      - name: Comment
        if: always() && github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- evals -->"))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
