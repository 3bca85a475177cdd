"""Row plug-ins in other languages, which read and write JSON Lines."""

import base64
import json
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from utils.errors import UserError

from etl.values import BadRow, Row, as_json, parse_json, shown

# Runs the Ruby form of a plug-in. It is sent the plug-in's name and text, and then lines that each hold a list of
# rows. It answers each row with a line: the new row, null to skip it, or a string that says why it failed.
RUBY_ADAPTER = r"""
require "json"
Encoding.default_external = Encoding::UTF_8
requests, answers = STDIN.dup, STDOUT.dup
STDIN.reopen(File::NULL)
STDOUT.reopen(STDERR)
STDOUT.sync = answers.sync = true
trap("INT") { exit!(130) }

class EtlBase
  def before_action; end
end

# However a plug-in asks for etl_base, it is loaded already.
Object.prepend(Module.new do
  private define_method(:require) { |path| File.basename(path, ".rb") == "etl_base" ? false : super(path) }
  private define_method(:require_relative) { |path|
    require File.expand_path(path, File.dirname(caller_locations(1, 1)[0].absolute_path))
  }
end)

name, source = JSON.parse(requests.gets)
describe = lambda do |error|
  place = error.backtrace_locations&.find { |each| each.path == name }
  "#{error.class}: #{error.message.scrub.lines.first&.chomp}#{", at #{name}:#{place.lineno}" if place}".to_json
end
no_symbols = proc { |_, key| raise KeyError, "keys are strings: write row[#{key.to_s.inspect}]" if key.is_a?(Symbol) }

begin
  RubyVM::InstructionSequence.compile(source.unpack1("m").force_encoding("UTF-8"), name, File.expand_path(name)).eval
  plugin = Etl.new
  plugin.method(:transform_row)
  plugin.before_action
rescue Exception => error
  answers.puts describe.(error)
  exit
end
answers.puts "null"

requests.each_line do |line|
  JSON.parse(line).each do |row|
    row.default_proc = no_symbols
    answer = plugin.transform_row(row)
    raise TypeError, "transform_row must return a Hash or nil, not #{answer.class}" unless answer in Hash | nil
    answers.puts JSON.generate(answer&.transform_keys(&:to_s))
  rescue SystemExit, NoMemoryError
    raise
  rescue Exception => error
    answers.puts describe.(error) rescue exit!(1)
  end
end
"""


@contextmanager
def start_ruby(name: str, source: bytes) -> Iterator[Callable[[list[Row]], Iterable[Any]]]:
    """Start one Ruby process for a worker, and run the plug-in's `before_action` in it."""
    with _started(["ruby", "-e", RUBY_ADAPTER]) as ruby:
        _tell(ruby, json.dumps([name, base64.b64encode(source).decode()]))
        if failure := _hear(ruby):
            raise UserError(f"the plug-in failed before the first row: {failure}")
        yield partial(_ask_ruby, ruby)


def _ask_ruby(ruby: "subprocess.Popen[bytes]", records: list[Row]) -> Iterator[Any]:
    """Send Ruby all the rows at once, and yield its answer to each."""
    lines = list(map(_json_line, records))
    _tell(ruby, f"[{','.join(line for line in lines if isinstance(line, str))}]")
    try:
        for line in lines:
            answer = _hear(ruby) if isinstance(line, str) else line
            yield BadRow(answer) if isinstance(answer, str) else answer
    except GeneratorExit:  # the run has failed, so the other rows are not wanted
        ruby.kill()
        raise


def _tell(ruby: "subprocess.Popen[bytes]", line: str) -> None:
    """Send Ruby a line."""
    assert ruby.stdin
    with suppress(BrokenPipeError):  # `_hear` says why it has gone
        ruby.stdin.write(f"{line}\n".encode(errors="backslashreplace"))
        ruby.stdin.flush()


def _hear(ruby: "subprocess.Popen[bytes]") -> Any:
    """Read Ruby's next answer, or say how it died."""
    assert ruby.stdout
    line = ruby.stdout.readline()
    if not line.endswith(b"\n"):
        raise UserError(f"a worker died: Ruby {how_it_ended(ruby.wait())}")
    try:
        return parse_json(line.decode())
    except BadRow as error:
        return str(error)


@contextmanager
def start_command(words: list[str]) -> Iterator[Callable[[list[Row]], Iterable[Any]]]:
    """Make a plug-in of a filter. It is run once for each piece of the input, since it may buffer what it writes."""
    yield partial(_ask_command, words)


def _ask_command(words: list[str], records: list[Row]) -> Iterator[Any]:
    """Run a command once, with the rows as JSON Lines on its standard input, and yield the rows that it writes."""
    lines = list(map(_json_line, records))
    given = [f"{line}\n" for line in lines if isinstance(line, str)]
    with _started(words) as process:
        output, _ = process.communicate("".join(given).encode(errors="backslashreplace"))
    answers: list[Any] = [_answer(words, line) for line in output.splitlines() if line.strip()]
    if len(answers) > len(given):
        raise UserError(
            f"`{shlex.join(words)}` wrote {len(answers)} rows for {len(given)}", "It may write one for each."
        )
    for index, line in enumerate(lines):
        if isinstance(line, BadRow):
            answers[index:index] = [*[None] * (index - len(answers)), line]
    yield from answers
    if process.returncode:
        raise UserError(f"`{shlex.join(words)}` {how_it_ended(process.returncode)}")


def _answer(words: list[str], line: bytes) -> Row | BadRow | None:
    """Parse a line that a command wrote."""
    with suppress(ValueError, RecursionError):
        try:
            if isinstance(answer := parse_json(line.decode("utf-8-sig")), dict | None):
                return answer
        except BadRow as error:
            return error
    raise UserError(
        f"`{shlex.join(words)}` wrote {shown(line.decode(errors='replace'))}, which is not a JSON object or null",
        "Its messages belong on standard error.",
    )


def how_it_ended(status: int) -> str:
    """Put a process's exit status into words.

    >>> how_it_ended(3), how_it_ended(-11)
    ('exited with status 3', 'was killed by signal 11')
    """
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status}" + (", perhaps for lack of memory" if status == -9 else "")


def _json_line(record: Row) -> str | BadRow:
    """A row as JSON, or why it has no such form."""
    try:
        return as_json(record)
    except (TypeError, ValueError) as error:
        return BadRow(f"it cannot be sent as JSON: {error}")


@contextmanager
def _started(words: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """A process with pipes both ways, which does not outlive a failure."""
    try:
        process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise UserError(f"cannot start {words[0]}: {error.strerror}", "Is it installed and executable?") from None
    with suppress(BrokenPipeError), process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise
