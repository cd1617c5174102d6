"""What a transaction offers for its gas. A node may suggest a price, but cannot set it."""

import math
import os
from dataclasses import dataclass

from fedauth.errors import InputError

GWEI = 10**9
CAP_VARIABLE = "FEDAUTH_MAX_FEE"
DEFAULT_CAP = 100  # gwei a unit of gas
FIRST_TIP = 2 * GWEI  # the most that a first offer tips, unless the base fee is higher


@dataclass(frozen=True)
class Bid:
    """Wei a unit of gas: for the block's proposer, and at most in all."""

    tip: int
    price: int

    @classmethod
    def first(cls, base_fee: int, suggested_tip: int, cap: int) -> Bid:
        """Offer a modest tip, and enough for the base fee to double."""
        tip = min(suggested_tip, max(FIRST_TIP, base_fee), cap)
        return cls(tip, min(tip + 2 * base_fee, cap))

    def raised(self, base_fee: int, cap: int) -> Bid | None:
        """Return an offer that nodes take in place of this one, if the cap leaves room for it."""
        least_tip, least_price = (amount + amount // 8 + 1 for amount in (self.tip, self.price))
        tip = max(2 * self.tip, GWEI)
        price = min(max(tip + 2 * base_fee, least_price), cap)
        tip = min(tip, price)
        return Bid(tip, price) if tip >= least_tip and price >= least_price else None


def fee_cap(gwei: float | None) -> int:
    """Return the most wei to pay for a unit of gas: as given, or by the environment or default."""
    given = (os.environ.get(CAP_VARIABLE) or DEFAULT_CAP) if gwei is None else gwei
    try:
        cap = float(given)
    except ValueError:
        cap = math.nan
    if not 0 < cap < 1e12:
        raise InputError(
            f"the fee cap ({CAP_VARIABLE} or --max-fee) is a positive number of gwei, not {given!r}"
        )
    return round(cap * GWEI)


def advice(cap: int) -> str:
    return f"the fee cap is {cap / GWEI:g} gwei a unit of gas, and {CAP_VARIABLE} sets it"
