import subprocess
import sys
from dataclasses import replace

import pytest
from eth_account import Account
from hypothesis import given
from hypothesis import strategies as st

from fedauth.errors import SignatureError
from fedauth.ledger.records import (
    Claim,
    Domain,
    sign_claim,
    sign_enrolment,
    verify_claim,
    verify_enrolment,
)
from fedauth.ledger.structs import pack_enrolment
from tests.ledger.task import A, B

DOMAIN = Domain(31337, "0x" + "12" * 20)
CLAIM = Claim(3, A.identity, A.account, b"p" * 32, b"u" * 32, 1_800_000_000)
HASHES = st.binary(min_size=32, max_size=32)


def reference_signature(kind, **fields):
    domain = {
        "name": "fedauth",
        "version": "1",
        "chainId": DOMAIN.chain_id,
        "verifyingContract": DOMAIN.contract,
    }
    types = {kind: [{"name": name, "type": type_} for name, (type_, _) in fields.items()]}
    message = {name: value for name, (_, value) in fields.items()}
    return Account.sign_typed_data(A.secret, domain, types, message).signature


@given(st.integers(0, 2**64 - 1), HASHES, HASHES, st.integers(0, 2**64 - 1))
def test_a_claim_is_signed_as_eth_account_signs_it(number, parent_hash, update_hash, time):
    claim = Claim(number, A.identity, A.account, parent_hash, update_hash, time)
    signature = reference_signature(
        "Claim",
        round=("uint64", number),
        identity=("bytes16", bytes.fromhex(A.identity)),
        account=("address", A.account),
        parentHash=("bytes32", parent_hash),
        updateHash=("bytes32", update_hash),
        time=("uint64", time),
    )
    assert sign_claim(claim, DOMAIN, A) == signature
    verify_claim(claim, DOMAIN, bytes(signature))


def test_an_enrolment_is_signed_as_eth_account_signs_it():
    assert sign_enrolment(A, DOMAIN).signature == reference_signature(
        "Enrolment",
        identity=("bytes16", bytes.fromhex(A.identity)),
        account=("address", A.account),
        publicPart=("bytes", A.public_part),
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"round": 4}, "not made by"),
        ({"identity": B.identity}, "not made by"),
        ({"account": B.account}, "not made by"),
        ({"parent_hash": b"q" * 32}, "not made by"),
        ({"update_hash": b"q" * 32}, "not made by"),
        ({"time": 0}, "not made by"),
        ({"time": -1}, "malformed"),
        ({"time": 2**64}, "malformed"),
        ({"identity": "alice"}, "malformed"),
        ({"account": "nobody"}, "malformed"),
        ({"parent_hash": b"p" * 32 + b"u", "update_hash": b"u" * 31}, "malformed"),
    ],
)
def test_a_signature_covers_every_field(change, reason):
    with pytest.raises(SignatureError, match=reason):
        verify_claim(replace(CLAIM, **change), DOMAIN, sign_claim(CLAIM, DOMAIN, A))


@pytest.mark.parametrize("change", [{"chain_id": 1}, {"contract": "0x" + "34" * 20}])
def test_a_signature_counts_for_one_contract_on_one_chain(change):
    with pytest.raises(SignatureError, match="not made by"):
        verify_claim(CLAIM, replace(DOMAIN, **change), sign_claim(CLAIM, DOMAIN, A))


def test_an_enrolment_counts_for_one_task():
    enrolment = sign_enrolment(A, replace(DOMAIN, chain_id=1))
    with pytest.raises(SignatureError, match="not made by"):
        verify_enrolment(enrolment, DOMAIN, A.centre_key)


def test_a_high_s_has_no_compact_form():
    high = bytes(32) + b"\x80" + bytes(31) + b"\x1b"
    with pytest.raises(SignatureError, match="malformed"):
        pack_enrolment(replace(sign_enrolment(A, DOMAIN), signature=high))


def test_signing_imports_no_chain_client():
    code = "import sys, fedauth.ledger.records; sys.exit(bool({'web3', 'eth'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
