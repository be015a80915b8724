# Copy this into your project, and change the install steps, the model and the gates.
name: Evals

on:
  pull_request:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  PYTEST_ADDOPTS: >-
    --eval-json=reports/run.json --eval-html=reports/run.html
    --eval-markdown=reports/summary.md --junitxml=reports/junit.xml

jobs:
  evals:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install '.[embedding]'

      # No key, so it is safe on pull requests from forks. It also checks every prompt snapshot.
      - name: Keyless gate
        if: github.event_name == 'pull_request'
        run: pytest evals --eval-gate 'success>=3%' --eval-baseline=evals/baselines/embedding.json

      # Fresh replies catch a vendor's silent change of model. Once you have a run that you trust,
      # save it as a baseline and add --eval-baseline: it is far more sensitive than a threshold.
      - name: Hosted model
        if: github.event_name != 'pull_request'
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
          MODEL: ${{ vars.EVAL_MODEL || 'openrouter/openai/gpt-5-mini' }}
          GATE: ${{ vars.EVAL_GATE || 'success>=50%' }}
        run: pytest evals --model "$MODEL" -n 32 --eval-replies fresh --eval-max-cost 5 --eval-gate "$GATE"

      - name: Summary
        if: always() && hashFiles('reports/summary.md') != ''
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"

      # The stored replies go too, so that a run that was cut short can be resumed elsewhere.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evals
          include-hidden-files: true
          path: |
            reports/
            .evals/replies.sqlite*
