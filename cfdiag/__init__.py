"""Diagnose rotating machines from vibration with a recommender engine."""

from importlib import import_module

__version__ = "0.3.0"

# Names load on first use, so that `cfdiag --help` does not wait for numba and pandas.
_HOMES = {
    "Bearing": "bearing",
    "Diagnoser": "diagnosis.diagnoser",
    "Error": "errors",
    "Factorization": "factor",
    "History": "history",
    "PaperDiagnoser": "papers.collaborative",
    "Recording": "recording",
    "Register": "register",
    "Stream": "diagnosis.stream",
    "TableDiagnoser": "tables",
    "VSFBP": "vsf",
    "evaluate": "evaluation",
    "load": "loading",
    "pretrained": "diagnosis",
    "read": "readers",
    "read_catalogue": "readers",
    "read_manifest": "readers",
    "read_register": "readers",
    "read_table": "readers",
}
_SUBMODULES = ("columns", "datasets", "errors", "factor", "history", "readers", "report")
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
