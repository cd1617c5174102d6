"""Free Ether, on chains where it is worth nothing."""

from fedauth.errors import InputError
from fedauth.identity import Wallet
from fedauth.ledger.chain import Chain
from fedauth.ledger.terms import ETHER

LOCAL_CHAIN_ID = 131277322940537  # eth-tester's
DEVELOPMENT_CHAIN_IDS = {LOCAL_CHAIN_ID, 1337, 31337}
# The published first account of anvil and Hardhat. The in-process chain funds it too.
FAUCET = Wallet(bytes.fromhex("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"))
GAS_MONEY = 5 * ETHER


def require_development(chain: Chain) -> None:
    """Raise unless keys that anyone can derive are harmless on this chain."""
    if chain.chain_id not in DEVELOPMENT_CHAIN_IDS:
        raise InputError(
            f"chain {chain.chain_id} is not a development chain (1337 or 31337), and anyone can "
            "derive a simulation's keys; use anvil, or key files made with `fedauth keys`"
        )


def fund(chain: Chain, wallet: Wallet, budget: int = 0) -> Wallet:
    """See that `wallet` holds `budget` wei and plenty for gas, and return it."""
    require_development(chain)
    held = chain.ether(wallet.account)
    if held < budget + GAS_MONEY:
        chain.transact(FAUCET, wallet.account, b"", budget + 2 * GAS_MONEY - held)
    return wallet
