import pickle

import numpy as np
import pytest

import nbbench


@pytest.mark.parametrize(
    ("name", "size", "lowest", "highest", "eps"),
    [
        ("half", 2, -65504, 65504, 2**-10),
        ("bfloat16", 2, -(2 - 2**-7) * 2**127, (2 - 2**-7) * 2**127, 2**-7),
        ("float", 4, -(2 - 2**-23) * 2**127, (2 - 2**-23) * 2**127, 2**-23),
        ("int", 4, -(2**31), 2**31 - 1, None),
        ("U8", 1, 0, 255, None),
    ],
)
def test_type_knows_its_limits(name, size, lowest, highest, eps):
    T = nbbench.ctype(name)
    assert (T.size, T.bits, T.min, T.max, getattr(T, "eps", None)) == (size, 8 * size, lowest, highest, eps)


def test_type_is_one_object_that_equals_its_name_and_serves_as_a_dtype():
    T = nbbench.ctype("float")
    assert T is nbbench.ctype("F32") is nbbench.ctype(np.float32) is pickle.loads(pickle.dumps(T))
    assert not isinstance(T, str)
    assert T == "float"
    assert T != "double"
    assert {"float": 1}[T] == 1
    assert np.zeros(1, dtype=T).dtype == np.float32
