"""Notes for the user. A plain string may change what the user should trust, so it is always shown."""


class Headline(str):
    """What a restore did, and how well. It comes first."""


class Detail(str):
    """How a restore came to its result. The report has it, and the terminal does not."""


def counted(count: int, noun: str) -> str:
    """Such as "1 trial" or "1,200 trials"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
