"""Records a flow's activities in the audit table. A script holds this only if its template has `etlAudit`."""

from collections.abc import Iterator
from contextlib import contextmanager

from etl.audit import audited, new_run_id
from etl.database import connect

from flows.walking import Stage


@contextmanager
def audit_stages(url: str, flow: str) -> Iterator[Stage]:
    """Give a way to record each activity of one run in the database at `url`."""
    with connect(url) as db:
        run_id = new_run_id()
        yield lambda activity: audited(db, run_id, activity, flow)
