from contextlib import suppress
from dataclasses import replace

import pytest
from coincurve import PrivateKey, PublicKey
from coincurve.utils import GROUP_ORDER_INT as N
from eth_account import Account
from eth_hash.auto import keccak
from hypothesis import given
from hypothesis import strategies as st

from fedauth.errors import InputError, SignatureError
from fedauth.identity import (
    KeyRequest,
    Wallet,
    generate_partial_key,
    generate_private_key,
    generate_public_key,
    generate_secret_value,
    parse_centre_key,
    scheme,
    seeded_device_key,
    setup,
    sign,
    verify,
    verify_identity,
)
from fedauth.identity.wallet import account_of

ALICE, BOB = "a" * 32, "b" * 32
CENTRE = setup(b"centre")
VALUE = generate_secret_value(ALICE, b"alice")
PARTIAL = generate_partial_key(CENTRE, VALUE.request, b"answer")
KEY = generate_private_key(CENTRE.public_key, PARTIAL, VALUE)
DIGEST = keccak(b"message")
WORDS = st.binary(min_size=32, max_size=32)


def scalar(number):
    return (number % N).to_bytes(32)


def test_the_public_key_follows_from_public_values_and_is_an_ethereum_account():
    derived = generate_public_key(CENTRE.public_key, ALICE, KEY.public_part)
    assert derived == PublicKey.from_secret(KEY.secret).format()
    assert KEY.account == Account.from_key(KEY.secret).address
    verify_identity(CENTRE.public_key, ALICE, KEY.public_part, KEY.account)
    verify(DIGEST, sign(DIGEST, KEY), KEY.account)


def test_seeded_keys_depend_on_the_seed_and_the_identity():
    cases = [(0, ALICE), (0, ALICE), (1, ALICE), (0, BOB)]
    first, again, *others = (seeded_device_key(CENTRE, *case).account for case in cases)
    assert first == again
    assert len({first, *others}) == 3


@pytest.mark.parametrize("holder", [CENTRE, VALUE, PARTIAL, KEY])
def test_no_repr_shows_a_secret(holder):
    for secret in (CENTRE.secret, VALUE.secret, PARTIAL.share, KEY.secret):
        assert repr(secret) not in repr(holder)
        assert secret.hex() not in repr(holder)


def test_a_replaced_public_key_does_not_belong_to_the_identity():
    own = PrivateKey(scalar(7))
    for public_part in (KEY.public_part, own.public_key.format()):
        with pytest.raises(SignatureError, match="did not issue"):
            verify_identity(CENTRE.public_key, ALICE, public_part, Wallet(own.secret).account)


def test_a_key_serves_only_its_own_identity_and_centre():
    bob = seeded_device_key(CENTRE, 0, BOB)
    elsewhere = seeded_device_key(setup(b"another centre"), 0, ALICE)
    for key in (bob, elsewhere):
        with pytest.raises(SignatureError, match="did not issue"):
            verify_identity(CENTRE.public_key, ALICE, key.public_part, key.account)
        with pytest.raises(SignatureError, match="not made by"):
            verify(DIGEST, sign(DIGEST, key), KEY.account)


def test_the_centre_cannot_sign_for_a_device():
    second_key = seeded_device_key(CENTRE, 0, ALICE)
    for secret in (CENTRE.secret, PARTIAL.share, second_key.secret):
        with pytest.raises(SignatureError, match="not made by"):
            verify(DIGEST, Wallet(secret).sign(DIGEST), KEY.account)


def test_a_forged_key_works_only_if_the_binding_leaves_out_w(monkeypatch):
    binding = scheme._binding(CENTRE.public_key, ALICE, KEY.public_part)
    cancelled = PublicKey(CENTRE.public_key).multiply(scalar(-int.from_bytes(binding)))
    forged = cancelled.add(scalar(7)).format()  # W = zG - λ·Ppub
    attempt = CENTRE.public_key, ALICE, forged, Wallet(scalar(7)).account
    with pytest.raises(SignatureError, match="did not issue"):
        verify_identity(*attempt)
    monkeypatch.setattr(scheme, "_binding", lambda *_: binding)
    verify_identity(*attempt)


def test_a_forged_signature_works_only_if_the_message_leaves_out_the_account():
    # With R = Ppub, r its x and W = -(e/r)G, the signature (r, rλ) verifies under W + λ·Ppub.
    r, e = int.from_bytes(CENTRE.public_key[1:]), int.from_bytes(DIGEST)
    forged = PublicKey.from_secret(scalar(-e * pow(r, -1, N))).format()
    s = r * int.from_bytes(scheme._binding(CENTRE.public_key, ALICE, forged)) % N
    parity = (CENTRE.public_key[0] & 1) ^ (s > N // 2)
    signature = scalar(r) + scalar(min(s, N - s)) + bytes([27 + parity])
    account = account_of(PublicKey(generate_public_key(CENTRE.public_key, ALICE, forged)))
    verify_identity(CENTRE.public_key, ALICE, forged, account)
    verify(DIGEST, signature, account)
    with pytest.raises(SignatureError, match="not made by"):
        verify(keccak(b"message" + account.encode()), signature, account)


def test_repeated_randomness_does_not_reveal_the_master_secret():
    other = generate_partial_key(CENTRE, replace(VALUE.request, identity=BOB), b"answer")
    assert other.public_part != PARTIAL.public_part  # U is the same, so w differs


def test_a_device_refuses_a_partial_key_that_does_not_fit():
    for partial in (replace(PARTIAL, share=scalar(7)), replace(PARTIAL, share=b"\xff" * 32)):
        with pytest.raises(SignatureError, match="partial key"):
            generate_private_key(CENTRE.public_key, partial, VALUE)


def test_the_mirror_image_of_a_signature_is_refused():
    signature = sign(DIGEST, KEY)
    high = signature[:32] + scalar(-int.from_bytes(signature[32:64])) + bytes([55 - signature[64]])
    with pytest.raises(SignatureError, match="high s"):
        verify(DIGEST, high, KEY.account)


@pytest.mark.parametrize(
    "signature", [b"", bytes(64) + b"\x1b", b"\xff" * 32 + scalar(1) + b"\x1b", b"\1" * 65]
)
def test_a_malformed_signature_is_refused(signature):
    with pytest.raises(SignatureError, match="malformed"):
        verify(DIGEST, signature, KEY.account)


def test_bad_points_and_identities_are_refused():
    for commitment in (b"", b"\2" + bytes(32)):
        with pytest.raises(SignatureError, match="point"):
            generate_partial_key(CENTRE, KeyRequest(ALICE, commitment), b"")
    for identity in ("alice", "A" * 32, ALICE + "\n"):
        with pytest.raises(InputError, match="32 lowercase hex digits"):
            generate_secret_value(identity, b"")


@given(st.binary(min_size=16, max_size=16), st.binary(), st.binary(), st.binary(), WORDS)
def test_any_randomness_gives_a_key_that_verifies(identity, master, own, answer, digest):
    centre, value = setup(master), generate_secret_value(identity.hex(), own)
    partial = generate_partial_key(centre, value.request, answer)
    key = generate_private_key(centre.public_key, partial, value)
    verify_identity(centre.public_key, identity.hex(), key.public_part, key.account)
    verify(digest, sign(digest, key), key.account)
    assert parse_centre_key(centre.public_key.hex().upper()) == centre.public_key


@given(st.integers(0, 64), st.integers(1, 255))
def test_a_signature_with_any_byte_changed_is_refused(position, change):
    signature = bytearray(sign(DIGEST, KEY))
    signature[position] ^= change
    with pytest.raises(SignatureError):
        verify(DIGEST, bytes(signature), KEY.account)


@pytest.mark.parametrize("shift", [-27, 2, 10])  # as coincurve, an overflown r and EIP-155 write it
def test_v_is_only_27_or_28(shift):
    signature = sign(DIGEST, KEY)
    with pytest.raises(SignatureError, match="malformed"):
        verify(DIGEST, signature[:64] + bytes([signature[64] + shift]), KEY.account)


@given(st.text() | WORDS.map(lambda x: f"02{x.hex()}"))
def test_any_text_is_a_centres_key_or_a_clear_error(text):
    with suppress(InputError, SignatureError):
        assert parse_centre_key(text).hex() == text
