"""Rewrites the pytest flags that a message names as the keywords of `evaluate()`.

Every message is written once, with flags. `evaluate()` passes each through `with_keywords` before its user sees it.
This changes only how a message reads: nothing is decided by the result.
"""

import re
from collections.abc import Iterable

from pytest_connections._util.option import Option

# The forms in which messages give a flag's value. Any other word after a flag is part of the sentence.
_VALUE = r"""
    =(?:'(?P<quoted_path>[^']*)'|(?P<path>\S*[^\s.,]))  # --eval-baseline=base.json
    | [ ]'(?P<quoted>[^']*)'                            # --model 'NAME[temperature=0]'
    | [ ](?P<placeholder>(?:\w+=)?[A-Z][A-Z,]*\b)(?<!,) # --eval-lm max_tokens=N
    | [ ](?P<mode>fresh|replay|baseline)\b              # --eval-replies fresh
"""


def with_keywords(message: str, options: Iterable[Option]) -> str:
    """Turns `--eval-max-cost` into `max_cost=`, `--optimize` into `optimize=True`, and so on for these options."""
    by_flag = {flag: option for option in options for flag in _flags_of(option)}
    flags = "|".join(map(re.escape, by_flag))

    def as_keyword(found: re.Match[str]) -> str:
        option = by_flag[found["flag"]]
        if not option.metavar:
            return f"{option.name}=True{found['value'] or ''}"
        value = next(filter(None, found.group("quoted_path", "path", "quoted", "placeholder", "mode")), "")
        return f'{option.name}="{value}"' if value else f"{option.name}="

    # An article is dropped with the flag, since "an --eval-gate" would become "an gate=".
    pattern = rf"(?:\ban?[ ])?(?<![\w-])(?P<flag>{flags})(?![\w-])(?P<value>{_VALUE})?"
    return re.sub(pattern, as_keyword, message, flags=re.VERBOSE)


def _flags_of(option: Option) -> list[str]:
    return [option.flag, option.flag.replace("--eval-", "--")] if option.short else [option.flag]
