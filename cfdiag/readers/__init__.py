"""Recordings from the files that people have, one at a time or listed in a manifest."""

from cfdiag.readers.batch import gather, read_manifest
from cfdiag.readers.catalogue import read_catalogue
from cfdiag.readers.description import Description, FoundSignal, describe
from cfdiag.readers.features import FeatureTable, read_table
from cfdiag.readers.machines import read_register
from cfdiag.readers.manifest import Manifest
from cfdiag.readers.source import FileSource, read

__all__ = [
    "Description",
    "FeatureTable",
    "FileSource",
    "FoundSignal",
    "Manifest",
    "describe",
    "gather",
    "read",
    "read_catalogue",
    "read_manifest",
    "read_register",
    "read_table",
]
