"""Temp views for engines that look up a view's sources by name each time that it is read."""

import re
from abc import abstractmethod
from typing import Any, NamedTuple

from etl.engines.base import Release, scratch_name
from etl.sql import subquery
from utils.errors import UserError

from sqlsteps.engines.base import Engine


class ViewText(NamedTuple):
    """A view's query, and what to read in place of the names that have changed their meaning since."""

    sql: str
    pins: dict[str, str]  # for each such name, the table or saved view that it meant, as SQL

    def may_read(self, name: str) -> bool:
        if name in self.pins or name.lower() not in self.sql.lower():
            return False
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.sql, re.IGNORECASE))


class NamedViews(Engine):
    """Lets a job define a temp view again. Views that read the old one get a WITH clause that still leads to it."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.view_texts: dict[str, ViewText] = {}

    @abstractmethod
    def lasting_table(self, name: str) -> str | None:
        """Give the full name, as SQL, of the table that a temp view of this name would hide."""

    def make_view(self, name: str, sql: str, kind: str) -> None:
        old, new = self.view_texts.get(name), ViewText(sql, {})
        readers = {key: view for key, view in self.view_texts.items() if key != name and view.may_read(name)}
        if (readers or new.may_read(name)) and (meaning := self._saved_copy(old) if old else self.lasting_table(name)):
            for key, view in readers.items():
                self._replace_view(key, ViewText(view.sql, view.pins | {name: meaning}))
            new = ViewText(sql, {name: meaning} if new.may_read(name) else {})
        try:
            self._replace_view(name, new)
        except UserError:
            if old:
                self._replace_view(name, old)
            raise

    def _saved_copy(self, view: ViewText) -> str:
        """Save a view under a scratch name, for those that must go on reading it, and give that name."""
        self._replace_view(name := scratch_name("view"), view)
        return self.view_sql(name)

    def _replace_view(self, name: str, view: ViewText) -> None:
        if self.view_texts.pop(name, None):
            self.drop_view(name)
        self.create_view(name, self.pinned_sql(view))
        self.view_texts[name] = view

    def pinned_sql(self, view: ViewText) -> str:
        """Give a view's query under a WITH clause that restores the old meaning of each pinned name."""
        pins = [f"{self.view_sql(name)} as (select * from {meaning})" for name, meaning in view.pins.items()]
        return f"with {', '.join(pins)} select * from {subquery(view.sql)}" if pins else view.sql

    def create_view(self, name: str, sql: str) -> None:
        self.send(f"create temporary view {self.view_sql(name)} as {sql}")

    def drop_view(self, name: str) -> None:
        self.send(f"drop view if exists temp.{self.view_sql(name)}")

    def drop_scratch(self) -> None:
        while self.view_texts:
            self.drop_view(self.view_texts.popitem()[0])
