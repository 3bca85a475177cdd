"""How large a job may be, so that one which multiplies itself is refused before it fills the memory."""

from utils.errors import UserError

# The characters of a job with its includes, and those that templates or variables may paste into one step.
MOST_JOB_CHARACTERS = 10_000_000
# The lines of a job with its includes.
MOST_JOB_LINES = 200_000
# How many times a job may include a file.
MOST_JOB_INCLUDES = 10_000
# How many times one step may use a template, directly or through others.
MOST_TEMPLATE_USES = 20_000
# How deep includes may nest, and templates.
MOST_JOB_NESTING = 50
# How deep braces may nest in one reference, its own included.
MOST_REFERENCE_NESTING = 7
# The bytes of a file of test cases, unpacked.
MOST_CASE_BYTES = 50_000_000
# The cells of a workbook of test cases. A blank row counts as one, and a sheet has 1,048,576 rows.
MOST_CASE_CELLS = 2_000_000


class Budget:
    """A count that may not pass a limit."""

    def __init__(self, most: int, what: str) -> None:
        self.most, self.what, self.spent = most, what, 0

    def spend(self, amount: int, place: str = "") -> None:
        self.spent += amount
        if self.spent > self.most:
            remedy = "Split the work, or keep bulk data in a table."
            raise UserError(f"there are more than {self.most:,} {self.what}", remedy, place)
