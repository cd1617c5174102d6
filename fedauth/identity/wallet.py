"""An Ethereum account and its private key."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from coincurve import PrivateKey, PublicKey
from eth_hash.auto import keccak
from eth_utils.address import to_checksum_address


@dataclass(frozen=True)
class Wallet:
    """A secp256k1 key that signs for one account."""

    secret: bytes = field(repr=False)

    @cached_property
    def account(self) -> str:
        """The checksummed address."""
        return account_of(PublicKey.from_secret(self.secret))

    def sign(self, digest: bytes) -> bytes:
        """Return `r ‖ s ‖ v` as Ethereum writes it: deterministic, low `s`, `v` 27 or 28."""
        signature = self._private.sign_recoverable(digest, hasher=None)
        return signature[:64] + bytes([27 + signature[64]])

    def __getstate__(self) -> dict[str, object]:
        """For a simulation's workers. The library's key cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_private"}

    @cached_property
    def _private(self) -> PrivateKey:
        return PrivateKey(self.secret)


def account_of(public_key: PublicKey) -> str:
    """Return the checksummed address of a public key."""
    return _account_of(public_key.format(compressed=False))


@lru_cache(maxsize=2**15)  # every signature that is checked ends here
def _account_of(point: bytes) -> str:
    return to_checksum_address(keccak(point[1:])[12:])
