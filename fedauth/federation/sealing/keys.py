"""A trustee's keys. They all follow from one wallet, so it has one file to keep."""

from dataclasses import dataclass
from functools import cached_property

from coincurve import PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from fedauth.errors import InputError
from fedauth.identity import Wallet
from fedauth.identity.wallet import account_of
from fedauth.ledger import terms
from fedauth.ledger.view import LedgerView
from fedauth.seeds import derive
from fedauth.sharing.ring import subkey


@dataclass(frozen=True)
class TrusteeKey:
    wallet: Wallet

    @cached_property
    def private(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(subkey(self.wallet.secret, "fedauth trustee"))

    def __getstate__(self) -> dict[str, Wallet]:
        """For a simulation's worker processes. The library's key object cannot be pickled."""
        return {"wallet": self.wallet}

    @property
    def public(self) -> terms.Trustee:
        """How a task's terms name this trustee."""
        return terms.Trustee(self.wallet.account, self.private.public_key().public_bytes_raw())

    @property
    def card(self) -> str:
        """Both public keys in hex, for a task file."""
        return bytes.hex(PublicKey.from_secret(self.wallet.secret).format() + self.public.key)

    def seat(self, ledger: LedgerView) -> tuple[int, bytes]:
        """Return which of a task's trustees this is, and the secret that only the two share."""
        if self.public not in (trustees := ledger.terms.trustees):
            raise InputError(
                f"{self.wallet.account} is not a trustee of the task at {ledger.address}"
            )
        party = trustees.index(self.public)
        agreed = self.private.exchange(X25519PublicKey.from_public_bytes(trustees[1 - party].key))
        return party, subkey(agreed, ledger.terms.task_hash, ledger.domain.separator)

    def secret(self, ledger: LedgerView, *purpose: str | int) -> bytes:
        """Return a seed that only this trustee knows."""
        return subkey(self.wallet.secret, ledger.domain.separator, *purpose)


def read_card(card: str) -> tuple[terms.Trustee, bytes]:
    """Return a trustee as the terms name it, and the public key of its account."""
    try:
        signing, key = bytes.fromhex(card)[:-32], bytes.fromhex(card)[-32:]
        return terms.Trustee(account_of(PublicKey(signing)), key), signing
    except ValueError:
        raise InputError(f"{card!r} is not what `fedauth keys trustee` prints") from None


def seeded_trustees(seed: int) -> list[TrusteeKey]:
    """Return a simulation's trustees. Whoever knows the seed can read its updates."""
    return [TrusteeKey(Wallet(derive(seed, "trustee", party))) for party in range(2)]
