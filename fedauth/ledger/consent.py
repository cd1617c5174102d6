"""The file in which a device hands its signed enrolment to the requester. It holds no secret."""

from pathlib import Path

from fedauth.identity.files import parsing, unused
from fedauth.ledger.records import Enrolment
from fedauth.storage import Format

_FORMAT = Format("enrolment", 1)


def write_enrolment(path: Path, enrolment: Enrolment) -> None:
    fields = {
        "identity": enrolment.identity,
        "account": enrolment.account,
        "public_part": enrolment.public_part.hex(),
        "signature": enrolment.signature.hex(),
    }
    _FORMAT.write_json(unused(path), fields)


def read_enrolment(path: Path) -> Enrolment:
    """Return an enrolment that is still unverified."""
    fields = _FORMAT.read_json(path)
    with parsing(path):
        public_part, signature = map(bytes.fromhex, (fields["public_part"], fields["signature"]))
        return Enrolment(str(fields["identity"]), str(fields["account"]), public_part, signature)
