"""The folder that a requester hands to every device. It holds no secret."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography import x509

from fedauth.app.task import Task
from fedauth.arrays import Floats
from fedauth.auth.cohort import BACKGROUND_FILE, Cohort
from fedauth.auth.features import usable_windows
from fedauth.auth.settings import ModelSettings
from fedauth.data import ReadingSettings, read_recordings
from fedauth.errors import NotEnoughEvidenceError
from fedauth.identity.files import parsing
from fedauth.ledger.directory import Location
from fedauth.storage import Format

FEWEST_WINDOWS = 8
_FILE = "task.json"
_FORMAT = Format("invitation", 1)


@dataclass(frozen=True)
class Invitation:
    """A contract, what its task hash is said to cover, and the certificate of its SuperLink."""

    location: Location
    task: Task
    background: Cohort
    certificate: str

    def write(self, folder: Path) -> None:
        self.location.write(folder)
        self.background.write(folder / BACKGROUND_FILE)
        fields = {"task": self.task.model_dump(), "certificate": self.certificate}
        _FORMAT.write_json(folder / _FILE, fields)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Return an invitation that is still unchecked against the chain."""
        fields = _FORMAT.read_json(folder / _FILE)
        with parsing(folder / _FILE):
            task, certificate = Task.parse(dict(fields["task"])), str(fields["certificate"])
            x509.load_pem_x509_certificate(certificate.encode())
        return cls(Location.read(folder), task, Cohort.read(folder / BACKGROUND_FILE), certificate)


def read_windows(path: Path, reading: ReadingSettings, model: ModelSettings) -> Floats:
    """Return one person's windows of the kind that a task is about, (n, 150, 9)."""
    windows = usable_windows(read_recordings(path, reading), model)
    if len(windows) < FEWEST_WINDOWS:
        raise NotEnoughEvidenceError(
            f"{path}: {len(windows)} usable windows ({model.windows}), but a task needs "
            f"{FEWEST_WINDOWS}; record for longer"
        )
    return windows
