"""Adds to shell text the checks that `sh -e` lacks: for a failure inside a pipeline, or on the left of `&&`.

`set -o pipefail` would not do. Debian's sh lacks it, and it fails both `yes | head -1` and `grep x | wc -l`.
"""

import re
from typing import NamedTuple

# The programs whose status 1 is the answer "no", and not a failure.
ANSWERING_PROGRAMS = "[ test grep egrep fgrep zgrep pgrep diff cmp which".split()

# `_jod_stage PLACE STATUSES` makes a pipeline's command report any other status, and keeps `$?`. Under `set +e` only
# the last one, at place 0, reports. `_jod_status` reads the reports, and gives the status of the rightmost failure.
PIPELINE_FUNCTIONS = r"""
_jod_stage() {
    set -- "$?" "$@"
    case $2$- in 0*|*e*) trap "_jod_s=\$?; case \$_jod_s in $3) ;; *) echo $2 \"\$_jod_s\" >&REPORTS;; esac" EXIT; esac
    return "$1"
}
_jod_status() {
    _jod_nearest=9999 _jod_failure=0
    while IFS=' ' read -r _jod_place _jod_s; do
        [ "$_jod_place" -gt "$_jod_nearest" ] || _jod_nearest=$_jod_place _jod_failure=$_jod_s
    done
    return "$_jod_failure"
}
"""


class PipedCommand(NamedTuple):
    """One command of a pipeline."""

    first: int  # the places of its first and last pieces of text
    last: int
    words: list[str]
    operator: str = ""  # the && or || before its pipeline
    is_negated: bool = False

    @property
    def answers(self) -> bool:
        return any(word.rpartition("/")[2] in ANSWERING_PROGRAMS for word in self.words[:1])

    def only_answers(self, pieces: list[str]) -> bool:
        """As `grep -q` does, which may well be looking for the error message of the command before it."""
        is_quiet = any(re.fullmatch(r"-[a-zA-Z]*q[a-zA-Z]*|--quiet", word) for word in self.words)
        is_unseen = re.search(r"(?<![2-9>])> */dev/null", "".join(pieces[self.first : self.last + 1]))
        return self.answers and bool(is_quiet or is_unseen)

    @property
    def fails_for_no(self) -> bool:
        """Whether any status but 0 means "no", as after `!`, `command -v` or `type`."""
        return self.is_negated or self.words[:1] in (["-v"], ["type"])


class FailureChecks:
    """The checks for one text. They use two file descriptors that the text does not."""

    def __init__(self, text: str) -> None:
        used = re.findall(r"\d(?=[<>])|(?<=[<>]&)\d", text)
        self.reports, self.output, *_ = sorted("9876543", key=used.count)

    def functions(self) -> str:
        """The shell functions that the checks call."""
        return PIPELINE_FUNCTIONS.replace("REPORTS", self.reports)

    def add_to(self, pieces: list[str], pipelines: list[list[PipedCommand]]) -> None:
        """Add checks to the pieces of some pipelines that have && or || between them."""
        for commands in pipelines:
            if len(commands) > 1 and not commands[-1].only_answers(pieces):
                self._check_pipeline(pieces, commands)
        if pipelines[-1][0].operator == "&&" and not any(commands[0].fails_for_no for commands in pipelines):
            # `! :` gives status 1 without ending the text, and `(exit)` ends it wherever a failed command would.
            no = "(1) ! :;; " if any(commands[-1].answers for commands in pipelines[:-1]) else ""
            pieces[pipelines[-1][-1].last] += f'; case $? in (0) ;; {no}(*) (exit "$?");; esac; }}'
            pieces[pipelines[0][0].first] = "{ " + pieces[pipelines[0][0].first]

    def _check_pipeline(self, pieces: list[str], commands: list[PipedCommand]) -> None:
        for place, command in enumerate(reversed(commands)):
            # 141 is the status of a program whose reader has all that it wants.
            good = "0" if not place else "0|1|141" if command.answers else "0|141"
            pieces[command.first] = f"{{ _jod_stage {place} '{good}' && :; ( {pieces[command.first]}"
            pieces[command.last] += f" ) {self.output}>&- {self.reports}>&-; }}"
        pieces[commands[0].first] = "{ { " + pieces[commands[0].first]
        pieces[commands[-1].last] += f"; }} {self.reports}>&1 >&{self.output} | _jod_status; }} {self.output}>&1"
