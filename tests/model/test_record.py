"""Times and names from a record."""

import pytest

from nbbench._model.kernel_names import readable_names
from nbbench._model.record import Operation, device_time, gaps_in

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, {0}, std::array<char*, 2ul> >(int, {0})"
TIMES = "at::native::AUnaryFunctor<{0}, {0}, {0}, at::native::binary_internal::MulFunctor<{0}> >"
SINE = (
    "at::native::sin_kernel_cuda(at::TensorIteratorBase&)::{lambda()#2}::operator()() const::"
    "{lambda()#2}::operator()() const::{lambda(float)#1}"
)


def record(*spans):
    return [Operation("k", "kernel", start * 1e-6, time * 1e-6) for start, time in spans]


def test_overlapping_work_counts_once_and_a_wait_for_the_host_as_a_queued_launch():
    operations = record((0, 10), (2, 3), (8, 4), (12.5, 1), (100, 5))
    assert gaps_in(operations) == pytest.approx([0, 0, 0, 0.5e-6, 86.5e-6])
    assert device_time(operations) == pytest.approx((12 + 0.5 + 1 + 1 + 5) * 1e-6)


@pytest.mark.parametrize(
    ("name", "readable"),
    [
        ("twice(float const*, float*, int)", "twice"),
        ("void ns::(anonymous namespace)::tile<16, float>(float*)", "tile<16, float>"),
        ("triton_poi_fused_add_0", "triton_poi_fused_add_0"),
        (ELEMENTWISE.format(SINE), "vectorized_elementwise_kernel<sin_kernel_cuda>"),
        (
            ELEMENTWISE.format(TIMES.format("float")),
            "vectorized_elementwise_kernel<AUnaryFunctor, MulFunctor>",
        ),
    ],
)
def test_name_says_what_the_kernel_does(name, readable):
    assert readable_names([name, "other", name]) == [readable, "other", readable]


def test_names_stay_apart():
    names = [ELEMENTWISE.format(TIMES.format(each)) for each in ("float", "double")] + ["f(int)", "f(float)"]
    readable = readable_names(names)
    assert len(set(readable)) == 4
    assert "::" not in readable[0]
