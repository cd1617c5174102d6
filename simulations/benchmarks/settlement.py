"""Time signing, checking and settling a round in batches, against one transaction per update.

Both use the same contract, signatures and chain client, so only the batching differs.
With FEDAUTH_RPC_URL set they run on that development node, and otherwise on a saved chain.
"""

import argparse
import os
import platform
import statistics
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from fedauth.identity import DeviceKey, seeded_centre, seeded_device_key, seeded_requester
from fedauth.ledger import abi
from fedauth.ledger.chain import Chain
from fedauth.ledger.development import fund
from fedauth.ledger.directory import connect
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.records import Claim, Record, sign_claim, sign_enrolment, verify_claim
from fedauth.ledger.structs import pack_record
from fedauth.ledger.terms import Incentives
from fedauth.seeds import derive

REQUESTER = seeded_requester(0)


def deploy(chain: Chain, centre_key: bytes, keys: list[DeviceKey], rounds: int) -> Ledger:
    terms = Incentives().terms(
        centre_key=centre_key, task_hash=bytes(32), validation_hash=bytes(32), seats=len(keys)
    )
    budget = rounds * terms.round_reward
    ledger = Ledger.deploy(chain, fund(chain, REQUESTER, budget), terms, budget)
    ledger.enrol(sign_enrolment(key, ledger.domain) for key in keys)
    return ledger


def run_round(
    ledger: Ledger, keys: list[DeviceKey], number: int, *, batched: bool
) -> tuple[float, float]:
    """Return the round's seconds, and its gas a record with both ends of the round included."""
    start, gas = time.perf_counter(), -ledger.gas_used
    parent_hash = derive(0, "model", number - 1)
    ledger.start_round(number, parent_hash)
    records = []
    for key in keys:
        update_hash = derive(0, "update", number, key.identity)
        claim = Claim(number, key.identity, key.account, parent_hash, update_hash, int(time.time()))
        signature = sign_claim(claim, ledger.domain, key)
        verify_claim(claim, ledger.domain, signature)
        records.append(Record(claim, signature, mae=0.25, valid=True))
        if not batched:
            call = abi.encode_call("settle", number, [pack_record(records[-1])])
            gas += ledger.chain.transact(REQUESTER, ledger.address, call).gas_used
    ledger.settle(number, records, derive(0, "model", number))  # sends only what the chain lacks
    return time.perf_counter() - start, (gas + ledger.gas_used) / len(keys)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[15, 302])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rpc, centre = os.environ.get("FEDAUTH_RPC_URL"), seeded_centre(0)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in ("py-evm", "web3", "coincurve")))
    print("records  batched s  gas a record  one by one s  gas a record  ratio")
    with tempfile.TemporaryDirectory() as folder, connect(Path(folder), rpc) as chain:
        for count in options.records:
            keys = [seeded_device_key(centre, 0, derive(0, n)[:16].hex()) for n in range(count)]
            ours, peer = (deploy(chain, centre.public_key, keys, options.rounds) for _ in range(2))
            rows = [
                run_round(ours, keys, n, batched=True) + run_round(peer, keys, n, batched=False)
                for n in range(1, options.rounds + 1)
            ]
            seconds, gas, peer_seconds, peer_gas = map(statistics.median, zip(*rows, strict=True))
            print(
                f"{count:7}  {seconds:9.3f}  {gas:12.0f}  {peer_seconds:12.3f}  {peer_gas:12.0f}  "
                f"{peer_seconds / seconds:5.1f}"
            )


if __name__ == "__main__":
    main()
