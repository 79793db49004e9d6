"""The examples of pool evolution, as they are built with the project."""

import math
import re

import pytest


def test_the_salesman_takes_the_same_shortest_tour_on_any_ranks(execute, troupe_binary):
    program = troupe_binary.with_name("salesman")
    printed = {execute(program, ranks=ranks).stdout for ranks in (None, 1, 2, 3)}
    (line,) = printed
    length, stops = re.fullmatch(r"length (\S+) after \d+ generations: (.*)\n", line).groups()
    tour = [int(city) for city in stops.split()]
    assert sorted(tour) == list(range(50))
    assert {(tour[place] - tour[place - 1]) % 50 for place in range(50)} in ({1}, {49})
    assert float(length) == pytest.approx(100 * math.sin(math.pi / 50), rel=1e-5)


def test_the_cuda_functor_finds_its_point_on_the_emulator(execute, troupe_binary):
    program = troupe_binary.with_name("cuda_functor_emulated")
    assert execute(program).stdout.endswith(" generations: 1 2 3 4 5 6 7 8\n")


def test_the_cuda_functor_says_that_it_has_no_gpu(execute, troupe_binary):
    program = troupe_binary.with_name("cuda_functor")
    if not program.exists():
        pytest.skip("this build has no CUDA")
    result = execute(program, env={"CUDA_VISIBLE_DEVICES": "-1"}, status=1)
    assert "needs a CUDA device" in result.stderr
