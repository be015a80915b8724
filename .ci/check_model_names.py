"""Fails if the docs, examples or workflows name a model that is about to be shut down.

A scheduled workflow runs this, and the test suite does not, since its result changes with the date. DSPy downloads the
newest list of models unless LITELLM_LOCAL_MODEL_COST_MAP is true.
"""

import re
import sys
from datetime import date
from pathlib import Path

from pytest_connections.lm.providers.shutdowns import shutdown_warning

ROOT = Path(__file__).parents[1]
FILES = (
    "README.md",
    "Makefile",
    "docs/**/*.md",
    "examples/**/*.py",
    "evals/*.py",
    "benchmarks/*.py",
    ".github/**/*.yml",
)
MODEL_NAME = re.compile(r"\b(openrouter|openai|anthropic|gemini|xai|groq|deepseek)/([\w./-]*\w)")


def main():
    problems = [
        f"{path.relative_to(ROOT)}:{number}: {warning}"
        for pattern in FILES
        for path in sorted(ROOT.glob(pattern))
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1)
        for provider, model in MODEL_NAME.findall(line)
        if (warning := shutdown_warning(provider, model, date.today()))
    ]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
