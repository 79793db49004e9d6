"""The examples of arrays, aggregators and shared bounds, against plain Python."""

import math
from collections import Counter

import pytest

RANKS = [None, 2, 5]


@pytest.fixture
def example(execute, troupe_binary):
    return lambda name, *flags, **options: execute(troupe_binary.with_name(name), *flags, **options)


def total_heat(width=96, steps=100):
    plate = [[0.0] * (width + 2) for _ in range(width + 2)]
    plate[0] = [100.0] * (width + 2)
    for _ in range(steps):
        plate[1:-1] = [
            [
                0.0,
                *(sum(around) / 4 for around in zip(up[1:], down[1:], row, row[2:], strict=False)),
                0.0,
            ]
            for up, row, down in zip(plate, plate[1:], plate[2:], strict=False)
        ]
    return sum(map(sum, plate[1:-1]))


def test_the_stencil_prints_the_same_however_it_is_run(example):
    alone = example("stencil").stdout
    assert math.isclose(float(alone.removeprefix("Total heat: ")), total_heat(), rel_tol=1e-12)
    for ranks in RANKS[1:]:
        assert example("stencil", ranks=ranks).stdout == alone
        assert example("stencil", "--rebalance", ranks=ranks).stdout == alone
    assert example("stencil", "--save", "half", ranks=2).stdout == alone
    assert example("stencil", "--load", "half", ranks=3).stdout == alone
    assert "array 'tiles'" in example("stencil", "--load", "missing", ranks=2, status=2).stderr


def test_the_histogram_counts_collatz_steps(example):
    steps = {1: 0}
    for number in range(2, 100_001):
        at, taken = number, 0
        while at >= number:
            at, taken = at // 2 if at % 2 == 0 else 3 * at + 1, taken + 1
        steps[number] = taken + steps[at]
    bins = Counter(steps.values())
    [(fullest, count)] = bins.most_common(1)
    expected = f"{len(bins)} bins; the fullest has {count} numbers of {fullest} steps\n"
    assert [example("histogram", ranks=ranks).stdout for ranks in RANKS] == [expected] * 3


def test_branch_and_bound_finds_what_dynamic_programming_does(example):
    state = 7
    best = [0] * 10_001
    for _ in range(40):
        state = state * 48271 % (2**31 - 1)
        weight = 100 + state % 900
        state = state * 48271 % (2**31 - 1)
        value = weight + 100 + state % 20
        best[weight:] = map(max, best[weight:], [each + value for each in best[:-weight]])
    expected = f"The best knapsack is worth {best[-1]}\n"
    assert [example("branch_and_bound", ranks=ranks).stdout for ranks in RANKS] == [expected] * 3
