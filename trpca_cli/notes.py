"""How prominent a note is. A plain string may change what the user should trust, so it is always shown."""


class Headline(str):
    """What a restore did, and how well. It comes first."""


class Detail(str):
    """How a restore came to its result. The report has it, and the terminal does not."""
