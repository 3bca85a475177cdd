RATE = 2


def total(n):
    """The total."""
    return n * RATE
