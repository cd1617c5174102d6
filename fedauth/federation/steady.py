"""Several readings of a chain that belong together, though it may be reorganised between them."""

from collections.abc import Callable

from fedauth.ledger.chain import Chain, SupersededError


def steadily[Reading](chain: Chain, read: Callable[[], Reading]) -> Reading:
    """Return what `read` does, from a call during which the chain lost none of its blocks."""
    if chain.final:
        return read()
    for _ in chain.attempts():
        if not (before := chain.block_hash(head := chain.head())):
            continue
        try:
            reading = read()
        except SupersededError:
            continue
        except Exception:  # such as a device that one reading has and the next has not
            if chain.block_hash(head) == before:
                raise
        else:
            if chain.block_hash(head) == before:
                return reading
    raise SupersededError("the chain keeps changing under its node; use one that is in step")
