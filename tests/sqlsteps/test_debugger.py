from pathlib import Path

import pytest
from sql_engines import EVERY, on
from sqlsteps.debugger import SqlProcessorDebugger
from utils.errors import UserError

JOB = """
    -- target=variables
    select ${n} + 1 as m, 1 as __create_output_table__
    -- target=temp.a
    select ${m} * ${factor} as k
    -- target=output.dw.t
    select k from a
    """


@on(*EVERY)
def test_stepping(db, write, capsys):
    write({"job.sql": JOB}, ".")
    with SqlProcessorDebugger("job.sql", db.target, {"n": 1}) as job:
        assert (job.is_started, job.current_step, job.next_step_no, job.left_step_count) == (False, None, 1, 3)
        job.step_on()
        assert job.vars["m"] == "2"
        with pytest.raises(UserError, match="unknown variable factor"):
            job.step_on()
        job.add_vars({"factor": 21})
        job.step_to(2)
        assert (job.last_step_no, job.current_step_no, job.next_step_no, job.is_inprogress) == (1, 2, 3, True)
        assert job.tempviews == ["a"]
        job.showdf("a")
        assert capsys.readouterr().out.endswith("k\n--\n42\n")
        assert job.sql("select k + ${m} as total from a").first().total == 44
        with pytest.raises(UserError, match="has been run"):
            job.run_to(1)
        job.run()
        assert job.is_finished
        job.report()
        assert "3 succeeded" in capsys.readouterr().out

        Path("job.sql").write_text(JOB.replace("+ 1", "+ 2"))
        job.restart()
        assert (job.tempviews, job.vars) == ([], {"n": 1, "factor": 21})
        job.set_vars({"n": 0, "factor": 5})
        job.run()
        assert job.native_sql("select k from a").collect()[0][0] == 10
    assert not db.has("dw.t")
    with pytest.raises(UserError, match="has ended"):
        job.sql("select 1")
