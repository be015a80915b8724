"""Programs and prompts as files, what a compile has seen, and the decision to accept one."""

PROGRAM_SUFFIX = ".program.yaml"
PROMPT_SUFFIX = ".prompt.txt"
