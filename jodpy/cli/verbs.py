"""JOD's verbs that go by another name here. Typing one names the command, and does nothing else."""

from jodpy.errors import UsageError

# Verb: what it does in JOD, and what to type.
VERBS = {
    "abv": ("lists the backups", "Use `jod backup --list`; `jod log` lists every revision."),
    "addgrp": ("adds words to a group", "Use `jod grp GROUP --add NAME...`."),
    "bget": ("reads words from a backup", "`jod diff NAME@REVISION` shows old text, and `jod undo` brings it back."),
    "bnl": ("lists the names in a backup", "`jod log` lists what each revision changed."),
    "delgrp": ("takes words out of a group", "Use `jod grp GROUP --remove NAME...`."),
    "disp": ("shows a word", "Use `jod get NAME`."),
    "dnl": ("lists names", "Use `jod ls`."),
    "ed": ("edits a word", "Use `jod edit NAME`."),
    "et": ("edits text", "Use `jod edit NAME`."),
    "gdeps": ("lists what a group depends on", "Use `jod uses GROUP`; `jod grp GROUP` shows its members."),
    "globs": ("lists the globals that a word uses", "Use `jod uses NAME`. `jod put` records them by itself."),
    "gt": ("reads back edited text", "`jod edit NAME` stores the text when the editor closes."),
    "jodage": ("shows the age of words", "Use `jod ls --before 30d`, or `jod log NAME` for one word."),
    "jodliterate": ("typesets a group", "Use `jod lit GROUP -o FILE.pdf`."),
    "lg": ("makes and loads a group", "Use `jod run GROUP`, or `jod getrx GROUP` for its source."),
    "locgrp": ("lists the groups that hold a word", "Use `jod uses NAME`, which ends with them."),
    "make": ("writes scripts and dumps", "Use `jod mls GROUP -o FILE`, or `jod dump DIR`."),
    "mnl": ("lists names in all dictionaries", "Use `jod ls --all`."),
    "notgrp": ("lists the words that are in no group", "Use `jod ls --ungrouped`."),
    "nt": ("starts a new test", "Use `jod edit test_NAME`."),
    "nw": ("starts a new word", "Use `jod edit NAME`."),
    "packd": ("backs up a dictionary", "Use `jod backup`."),
    "restd": ("restores a backup", "Use `jod restore`."),
    "revo": ("lists recently changed words", "Use `jod ls --since 7d`, or `jod log`."),
    "rm": ("runs a macro", "Use `jod run NAME` to run something, or `jod del NAME` to delete it."),
    "rtt": ("runs a test", "Use `jod test NAME`."),
    "rxs": ("searches with a regular expression", "Use `jod grep PATTERN`."),
}


def refuse_jod_verb(name: str) -> None:
    """If `name` is one of JOD's verbs, raise an error that names the command for its job."""
    if name in VERBS:
        job, remedy = VERBS[name]
        raise UsageError(f"there is no command {name!r}, which in JOD {job}", remedy)
