"""Readers and the synthetic population, all of which return `Recording`s."""

from fedauth.data.recording import DataSet, Recording
from fedauth.data.settings import ReadingSettings
from fedauth.data.sources import follow, open_data_set, read_recordings
from fedauth.data.stream import Block

__all__ = [
    "Block",
    "DataSet",
    "ReadingSettings",
    "Recording",
    "follow",
    "open_data_set",
    "read_recordings",
]
