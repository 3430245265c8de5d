"""Reads recordings from signal files, one at a time or as listed in a manifest.

A file goes through these steps: a module in `formats` lists its series, `roles` tells vibration
from time, counter and tachometer columns, `choice` picks the channels and the rate, and `source`
builds the `Recording`.
"""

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
