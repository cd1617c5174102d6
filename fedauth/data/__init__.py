"""Readers and the synthetic population, all of which return `Recording`s."""

from fedauth.data.data_sets import open_data_set
from fedauth.data.recording import DataSet, Recording

__all__ = ["DataSet", "Recording", "open_data_set"]
