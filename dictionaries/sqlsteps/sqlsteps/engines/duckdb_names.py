"""Keeps DuckDB's temp views out of names that mean a table on every other engine.

DuckDB looks first among its temp views for `main.t`, and for a bare `t` even in the query of a lasting view.
"""

import json
import re
from typing import Any

from etl.engines.base import Release, TableName
from etl.sql import bare_code
from utils.errors import UserError

from sqlsteps.engines.views import NamedViews

# `main.NAME` with no database before it.
MAIN_TABLE = re.compile(r'(?<![\w."])(?:main|"main")\.(?:(\w+)|"(\w+)")', re.IGNORECASE)


def unqualified_tables(tree: str) -> set[str]:
    """Name the tables that a query, as DuckDB's JSON, reads with no schema or with only `main`."""
    tables, own = set[str](), set[str]()

    def notice(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "BASE_TABLE" and not node["catalog_name"] and node["schema_name"] in ("", "main"):
            tables.add(node["table_name"].lower())
        own.update(query["key"].lower() for query in node.get("cte_map", {}).get("map", []))
        return node

    json.loads(tree, object_hook=notice)
    return tables - own


class DuckDbViews(NamedViews):
    """Keeps DuckDB from reading a temp view where a job means the table of that name, or else refuses the step."""

    def __init__(self, connection: Any, release: Release = None) -> None:
        super().__init__(connection, release)
        self.temp_names: set[str] = set()  # with that of the view that is being made
        self.shadowed: dict[TableName, str] = {}  # lasting views, each with the temp view that it would read

    def lasting_table(self, name: str) -> str | None:
        found = self.send(
            "select table_catalog, table_schema, table_name from information_schema.tables"
            f" where lower(table_name) = {self.dialect.literal(name)} and table_catalog <> 'temp'"
            " and in_search_path(table_catalog, table_schema)"
            " order by table_catalog <> current_database(), table_schema <> current_schema()"
        )
        return self.table_sql(TableName(*found.rows[0])) if found.rows else None

    def make_view(self, name: str, sql: str, kind: str) -> None:
        before = self.temp_names, self.shadowed
        try:
            if name not in self.temp_names:
                self.temp_names, self.shadowed = self.temp_names | {name}, self.shadowed | self._lasting_readers(name)
                for view in self.view_texts.values():
                    self._refuse_shadowed(view.sql)
            super().make_view(name, sql, kind)
        except UserError:
            self.temp_names, self.shadowed = before
            raise

    def create_view(self, name: str, sql: str) -> None:
        super().create_view(name, self.unshadowed(sql))

    def drop_scratch(self) -> None:
        super().drop_scratch()
        self.temp_names, self.shadowed = set(), {}

    def unshadowed(self, sql: str) -> str:
        """Give a statement in which no temp view can be taken for a table."""
        self._refuse_shadowed(sql)
        uses = MAIN_TABLE.finditer(bare_code(sql, with_names=True)) if "main" in sql.lower() else ()
        starts = [use.start() for use in uses if (use[1] or use[2]).lower() in self.temp_names]
        if not starts:
            return sql
        database = self.dialect.quote(self.first_column("select current_database()")[0])
        return f"{database}.".join(sql[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True))

    def _refuse_shadowed(self, sql: str) -> None:
        """Fail if SQL may name a lasting view in which a temp view would take a table's place."""
        if view := next((view for view in self.shadowed if self._may_name(sql, view)), None):
            cause = f"DuckDB would make the view {view} read the temp view {self.shadowed[view]} in place of its table"
            raise UserError(cause, "Give the temp view another name.")

    def _may_name(self, sql: str, view: TableName) -> bool:
        """Tell whether SQL may name a lasting view."""
        if view.name not in sql.lower():
            return False
        prefixes = [f"{view.catalog}.", f"{view.schema}.", *([] if view.name in self.temp_names else [""])]
        names = "|".join(re.escape(prefix + view.name) for prefix in [f"{view.catalog}.{view.schema}.", *prefixes])
        return bool(re.search(rf"(?<![\w.])({names})(?!\w)", bare_code(sql, with_names=True).lower().replace('"', "")))

    def _lasting_readers(self, name: str) -> dict[TableName, str]:
        """Find the lasting views that would read a temp view of this name, themselves or through others."""
        found = self.send(
            "select lower(database_name), lower(schema_name), lower(view_name), regexp_extract(sql, '(?s) AS (.*)', 1)"
            " from duckdb_views() where not internal and not temporary"
        )
        queries = {TableName(*row[:3]): row[3] for row in found.rows}
        readers = [view for view, sql in queries.items() if name in sql.lower() and name in self._tables_read_by(sql)]
        for reader in readers:  # which grows
            readers += [view for view, sql in queries.items() if view not in readers and self._may_name(sql, reader)]
        return dict.fromkeys(readers, name)

    def _tables_read_by(self, query: str) -> set[str]:
        return unqualified_tables(self.first_column(f"select json_serialize_sql({self.dialect.literal(query)})")[0])
