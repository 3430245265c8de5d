"""Defines the error of an unfitted model. It loads scikit-learn, so import it only to raise."""

from sklearn import exceptions

from cfdiag import errors


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):
    """Caught under cfdiag's name and under scikit-learn's."""
