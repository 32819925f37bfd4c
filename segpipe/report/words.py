"""Numbers in messages."""


def counted(count: int, noun: str) -> str:
    """Such as "1 label" or "1,200 labels"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
