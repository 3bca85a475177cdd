"""Adds to shell text the checks that `sh -e` lacks: in a pipeline, before `&&`, in `$(...)` and in the background.

Each check turns a status that the shell would drop into that of an ordinary command. So the shell itself decides
whether it ends the text, as it does not in a condition or after `set +e`.
"""

import re
from typing import NamedTuple

# The programs whose status 1 is the answer "no", and not a failure.
ANSWERING_PROGRAMS = "[ test grep egrep fgrep zgrep pgrep diff cmp which expr".split()

# `set -o pipefail` would not do: Debian's sh lacks it, and it fails both `yes | head -1` and `grep x | wc -l`.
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
# `_jod_jobs` holds a `_jod_join PID awaited|left` for each job of this shell or subshell, which `_jod_scope` starts.
# `wait` fails if any job that it waits for does. `_jod_end` waits for the rest, but for those that are left to run.
JOB_FUNCTIONS = r"""
_jod_scope() { _jod_s=$? _jod_jobs= _jod_seen= _jod_ending=; trap _jod_end EXIT; return "$_jod_s"; }
_jod_end() { case $?$- in 0*e*) _jod_ending=1; wait || exit "$?";; *) return "$?";; esac; }
_jod_join() {
    case $_jod_seen in *" $1 "*) return 0;; esac
    if [ "$_jod_ending" ] && kill -0 "$1" 2>/dev/null; then
        [ "$2" = awaited ] || return 0
        [ "$_jod_ending" = said ] || echo "waiting for jobs in the background; nohup would leave one running" >&2
        _jod_ending=said
    fi
    command wait "$1" || case $? in KILLED) ;; *) _jod_failure=$?;; esac
}
wait() {
    case $- in *e*) _jod_failure=0;; *) command wait "$@"; return;; esac
    [ "$#" != 0 ] || { eval "$_jod_jobs"; _jod_jobs=; }
    for _jod_job; do command wait "$_jod_job" || _jod_failure=$?; _jod_seen="$_jod_seen $_jod_job "; done
    return "$_jod_failure"
}
"""


class ShellCommand:
    """One command of a pipeline. `first` and `last` are the places of its pieces in the text."""

    def __init__(self, first: int) -> None:
        self.first = self.last = first
        self.words: list[str] = []  # from the program's name on, without their quotes
        self.inner: list[AndOrList] = []  # what a compound command holds
        self.is_code = False  # whether a shell runs what it prints
        self.hides_errors = False  # whether it sends them to /dev/null
        self.assignments: list[str] = []  # one for each `$(...)`, to run ahead of the command
        self.effects: list[str] = []  # what its words so far have set, which a later `$(...)` of its must see

    @property
    def no(self) -> str:
        """A pattern for the statuses that mean "no", if it asks a question or is a group of only questions."""
        if self.inner:
            return "1" if all(pipeline.no for listed in self.inner for pipeline in listed.pipelines) else ""
        program = "".join(self.words[:1]).rpartition("/")[2]
        if program == "ls" and self.hides_errors:  # it asks whether there are such files
            return "[12]"
        return "1" if program in ANSWERING_PROGRAMS else ""

    def only_answers(self, pieces: list[str]) -> bool:
        """As `grep -q` does, which may well be looking for the error message of the command before it."""
        is_quiet = any(re.fullmatch(r"-[a-zA-Z]*q[a-zA-Z]*|--quiet", word) for word in self.words)
        is_unseen = re.search(r"(?<![2-9>])> */dev/null", "".join(pieces[self.first : self.last + 1]))
        return bool(self.no and (is_quiet or is_unseen))


class Pipeline(NamedTuple):
    """Commands with `|` between them."""

    operator: int  # the place of the `&&` or `||` before it, or else of its own first piece
    is_negated: bool
    commands: list[ShellCommand]

    @property
    def no(self) -> str:
        """A pattern for the statuses that mean "no", if it asks a question."""
        if self.is_negated or self.commands[-1].words[:1] in (["-v"], ["type"]):  # the first is `command -v`
            return "[!0]*"
        return self.commands[-1].no


class AndOrList(NamedTuple):
    """Pipelines with `&&` or `||` between them."""

    pipelines: list[Pipeline]
    ampersand: int = 0  # the place of the `&` that makes it a job in the background


class FailureChecks:
    """The checks for one text. They use two file descriptors that the text does not."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.has_jobs = bool("&" in text and re.search(r"(?<![&<>])&(?!&)", text))
        self.scope = "_jod_scope && :; " if self.has_jobs else ""  # starts each subshell
        used = re.findall(r"\d(?=[<>])|(?<=[<>]&)\d", text) if "|" in text else []
        self.reports, self.output, *_ = sorted("9876543", key=used.count)
        self.substitutions = 0

    def around(self, command: str) -> str:
        """The command that runs the text, with the shell functions that the checks call."""
        if self.has_jobs:
            killed = "129|1[3-5]?" if "kill" in self.text else "0"
            command = f"{JOB_FUNCTIONS.replace('KILLED', killed)}{self.scope}{command}; _jod_end"
        return PIPELINE_FUNCTIONS.replace("REPORTS", self.reports) + command if "|" in self.text else command

    def run_ahead(self, command: ShellCommand, body: str, defaults: list[str]) -> str:
        """Have a `$(...)` assigned ahead of its command, and give what stands in its place.

        `defaults` are the starts of the expansions that it is in, such as `${x:-`, which may not need it.
        """
        self.substitutions += 1
        name, effects = f"_jod_out{self.substitutions}", "".join(f"{effect}; " for effect in command.effects)
        command.assignments.append(f"{name}={''.join(defaults)}$( {effects}{body}){'}' * len(defaults)}")
        return f"${{{name}}}"

    def add_to(self, pieces: list[str], listed: AndOrList, may_say_no: bool) -> None:
        """Add checks to a list. With `may_say_no`, as for the last of a `$(...)`, the answer "no" gives status 0."""
        first, last = listed.pipelines[0].operator, listed.pipelines[-1].commands[-1].last
        if not listed.ampersand:
            return self._check_list(pieces, listed.pipelines, may_say_no)
        commands = [command for pipeline in listed.pipelines for command in pipeline.commands]
        is_left = bool(re.search(r"\$\{?!", self.text)) or any({"nohup", "setsid"} & {*c.words} for c in commands)
        if is_left and len(listed.pipelines) == 1:  # `$!` must stay its last program, so it gets no scope of its own
            for command in commands:
                self._assign_first(pieces, command, grouped=len(commands) > 1)
            _wrap(pieces, first, listed.ampersand, "_jod_held=$_jod_jobs _jod_jobs=; ", " _jod_jobs=$_jod_held;")
        else:
            self._check_list(pieces, listed.pipelines, may_say_no=not is_left)
            _wrap(pieces, first, last, f"{{ {self.scope}", "; }")
        pieces[listed.ampersand] += f' _jod_jobs="$_jod_jobs _jod_join $! {"left" if is_left else "awaited"};";'

    def _check_list(self, pieces: list[str], pipelines: list[Pipeline], may_say_no: bool) -> None:
        """Make `A && B` into `A; case $? in 0) B`, unless an `||` follows. `! :` gives status 1 and ends nothing."""
        closing = ""
        for number, pipeline in enumerate(pipelines, 1):
            commands, later = pipeline.commands, [after.operator for after in pipelines[number:]]
            is_checked = all(pieces[place] == "&&" for place in later) and bool(later or (may_say_no and pipeline.no))
            asked = " && :" if is_checked and pipeline.no else ""  # which keeps `set -e` from its answer
            if len(commands) == 1:
                pieces[commands[0].last] += asked
                self._assign_first(pieces, commands[0])
            else:
                self._check_pipeline(pieces, commands, may_say_no and not later)
                pieces[commands[-1].last] += asked
            if is_checked:
                no = f"({pipeline.no}) ! :;; " if asked else ""
                pieces[commands[-1].last] += f'; case $? in {no}([!0]*) (exit "$?");; (*) '
                closing += ";; esac"
                if later:
                    pieces[later[0]] = ""
        # Any failure has ended the shell by now, so what is left is an answer.
        pieces[pipelines[-1].commands[-1].last] += closing + "; :" * may_say_no

    def _assign_first(self, pieces: list[str], command: ShellCommand, grouped: bool = True) -> None:
        if command.assignments:
            keep, restore = ("_jod_q=$?; ", '(exit "$_jod_q") && :; ') if "$?" in self.text else ("", "")
            ahead = keep + "".join(f"{restore}{assignment}; " for assignment in command.assignments) + restore
            _wrap(pieces, command.first, command.last, "{ " * grouped + ahead, "; }" * grouped)

    def _check_pipeline(self, pieces: list[str], commands: list[ShellCommand], may_say_no: bool) -> None:
        is_question = commands[-1].only_answers(pieces)
        for command in commands:
            self._assign_first(pieces, command)
        if is_question:
            return
        for place, command in enumerate(reversed(commands)):
            # 141 is the status of a program whose reader has all that it wants.
            good = "0" if not place else f"0|{command.no}|141" if command.no else "0|141"
            opening = f"{{ _jod_stage {place} '{good}' && :; ( {self.scope}"
            ending = "; :" if may_say_no and command.inner else ""  # a loop may end on `[ -f x ] && ...`
            _wrap(pieces, command.first, command.last, opening, f"{ending} ) {self.output}>&- {self.reports}>&-; }}")
        closing = f"; }} {self.reports}>&1 >&{self.output} | _jod_status; }} {self.output}>&1"
        _wrap(pieces, commands[0].first, commands[-1].last, "{ { ", closing)


def _wrap(pieces: list[str], first: int, last: int, before: str, after: str) -> None:
    """Put text round some pieces."""
    pieces[first] = before + pieces[first]
    pieces[last] += after
