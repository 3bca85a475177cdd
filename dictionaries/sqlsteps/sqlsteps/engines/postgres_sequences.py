"""Keeps a dry run on PostgreSQL from advancing sequences, which a rollback does not set back."""

import re

from etl.engines.on_postgresql import Postgresql

from sqlsteps.engines.transactional import TransactionalEngine

# Each name, the SQL that a use of it may run, and whether only a write to it does so.
POSTGRES_DEFINITIONS = """
    select relname, pg_get_expr(adbin, adrelid), true from pg_attrdef join pg_class c on c.oid = adrelid
    union all select t.relname, s.relname::text, true from pg_depend
        join pg_class s on s.oid = objid and s.relkind = 'S' and classid = s.tableoid
        join pg_class t on t.oid = refobjid and refclassid = t.tableoid
    union all select relname, tgfoid::regproc::text, true from pg_trigger join pg_class c on c.oid = tgrelid
    union all select relname, conrelid::regclass::text, true from pg_constraint join pg_class c on c.oid = confrelid
        where confdeltype not in ('a', 'r') or confupdtype not in ('a', 'r')
    union all select relname, inhrelid::regclass::text, true from pg_inherits join pg_class c on c.oid = inhparent
    union all select relname, pg_get_ruledef(r.oid), ev_type <> '1' from pg_rewrite r
        join pg_class c on c.oid = ev_class where c.oid > 16383 and not pg_is_other_temp_schema(relnamespace)
    union all select proname, pg_get_functiondef(oid), false from pg_proc where oid > 16383 and prokind in ('f', 'p')
    union all select typname, typdefault, false from pg_type where typdefault is not null
    union all select relname, typname::text, true from pg_attribute join pg_class c on c.oid = attrelid
        join pg_type t on t.oid = atttypid where typdefault is not null
"""
# Each lasting sequence, with its increment, and whether we may alter it.
POSTGRES_SEQUENCES = """
    select relname, oid::regclass::text, seqincrement, pg_has_role(relowner, 'usage')
    from pg_sequence join pg_class on oid = seqrelid where relpersistence <> 't'
"""
# The words of SQL that changes a table's rows.
WRITING_WORDS = frozenset({"insert", "update", "delete", "merge", "copy", "truncate", "alter"})


def words_in(text: str) -> set[str]:
    """Give all the words of some SQL, even those in quotes, since `nextval` takes its sequence as text."""
    return set(re.findall(r"\w+", text.lower()))


class PostgresSequences(TransactionalEngine, Postgresql):
    """ALTER SEQUENCE gives a transaction its own copy, which a rollback discards.

    Other sessions then wait to draw on it, so that is done only to the sequences that a statement can reach.
    """

    def skips(self, sql: str) -> bool:
        skipped = self.discards_writes and not self.survives_dry_run(sql) and not self._copy_sequences(sql)
        self.skipped_statements += skipped
        return skipped or super().skips(sql)

    def _copy_sequences(self, sql: str) -> bool:
        """Copy the sequences that a statement may advance. Tell whether that could be done, as only their owner may."""
        if not (sequences := self.send(POSTGRES_SEQUENCES).rows):
            return True
        words = self._reached_words(sql)
        reached = [rest for name, *rest in sequences if words_in(name) <= words]
        if not all(is_ours for _, _, is_ours in reached):
            return False
        for name, increment, _ in reached:
            self.send(f"alter sequence {name} increment by {increment}")
        return True

    def _reached_words(self, sql: str) -> set[str]:
        """Give a statement's words, with those of the defaults, triggers, views and functions that it may run."""
        definitions = self.send(POSTGRES_DEFINITIONS).rows
        words, size = words_in(sql), 0
        while size < len(words):
            size, writes = len(words), not WRITING_WORDS.isdisjoint(words)
            for name, text, needs_write in definitions:
                if (writes or not needs_write) and words_in(name) <= words:
                    words |= words_in(text)
        return words
