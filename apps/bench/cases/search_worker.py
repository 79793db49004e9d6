"""python -m cases.search_worker TITLE SEED is a test function as a worker of `troupe evolve`."""

import json
import sys

from cases.search_functions import REPORTED, TUNING, Instance


def main() -> None:
    title, seed = sys.argv[1:]
    instance = Instance(next(each for each in REPORTED + TUNING if each.title == title), int(seed))
    for line in sys.stdin:
        point = list(json.loads(line)["parameters"].values())
        print(json.dumps({"value": instance(point)}), flush=True)


if __name__ == "__main__":
    main()
