import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedauth.errors import InputError, SignatureError
from fedauth.identity import (
    files,
    generate_partial_key,
    generate_private_key,
    generate_secret_value,
    seeded_requester,
    setup,
    vault,
)
from fedauth.ledger.consent import read_enrolment, write_enrolment
from fedauth.ledger.directory import Location
from fedauth.ledger.records import sign_enrolment, verify_enrolment

CENTRE = setup(b"centre")
VALUE = generate_secret_value("a" * 32, b"device")
PARTIAL = generate_partial_key(CENTRE, VALUE.request, b"answer")
KEY = generate_private_key(CENTRE.public_key, PARTIAL, VALUE)
LOCATION = Location(1, KEY.account, 0)
JUNK = st.one_of(
    st.sampled_from([None, True, -1, 2**300, 1.5, [], {}, "", "0x", "02" + "00" * 32]),
    st.text(),
    st.binary(max_size=70).map(bytes.hex),
)


def open_key(path):
    assert files.read_wallet(path, "password") == KEY


def answer_request(path):
    generate_partial_key(CENTRE, files.read_request(path), b"")


def complete_key(path):
    assert generate_private_key(*files.read_partial(path, VALUE), VALUE) == KEY


def check_enrolment(path):
    verify_enrolment(enrolment := read_enrolment(path), LOCATION.domain, CENTRE.public_key)
    assert enrolment == sign_enrolment(KEY, LOCATION.domain)


def consent(path):
    sign_enrolment(KEY, Location.read(path.parent).domain)


USES = {
    "key": open_key,
    "request": answer_request,
    "partial": complete_key,
    "enrolment": check_enrolment,
    "ledger.json": consent,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vault, "SCRYPT_COST", 2)
        files.write_key(folder / "key", KEY, "password")
        files.write_request(folder / "request", VALUE.request)
        files.write_partial(folder / "partial", PARTIAL, VALUE.request, CENTRE.public_key)
        write_enrolment(folder / "enrolment", sign_enrolment(KEY, LOCATION.domain))
        LOCATION.write(folder)
        (folder / "damaged").mkdir()
        yield folder


@pytest.mark.parametrize("key", [CENTRE, VALUE, KEY, seeded_requester(0)])
def test_each_kind_of_key_comes_back(folder, key):
    files.write_key(path := folder / type(key).__name__, key, "password")
    assert files.read_key(path, type(key), "password") == key


@pytest.mark.parametrize("name", USES)
@given(junk=JUNK, length=st.integers(0, 400))
def test_a_damaged_file_is_a_clear_error_and_never_another_key(folder, name, junk, length):
    USES[name](folder / name)
    text = (folder / name).read_text()
    stored, damaged = json.loads(text), [text[:length]]
    for field in stored:
        damaged.append(json.dumps(stored | {field: junk}))
        damaged.append(json.dumps({other: stored[other] for other in stored if other != field}))
    for content in damaged:
        (path := folder / "damaged" / name).write_text(content)
        with suppress(InputError, SignatureError):
            USES[name](path)
