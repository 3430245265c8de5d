import pickle

import numpy as np
import pytest
from sklearn import exceptions

import cfdiag


@pytest.mark.parametrize("kind", [cfdiag.Diagnoser, cfdiag.PaperDiagnoser, cfdiag.VSFBP])
def test_an_unfitted_model_raises_the_error_of_both_libraries(kind):
    with pytest.raises(exceptions.NotFittedError, match="call fit first") as raised:
        kind().predict(np.zeros((2, 4096)))
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), cfdiag.errors.NotFittedError)
