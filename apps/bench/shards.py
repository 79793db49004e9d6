"""The loss of sharded training on the demo's glosses, for each rule, delay and number of shards.

It prints a table, and times nothing. A case's ratio is its loss over that of the unsharded learner.
"""

import json

from support.harness import ROOT, finish, parse_flags, run, say

SHARDS = (1, 2, 4, 8)
DELAYS = {"backprop": (0, 64, 1024), "corrective": (0, 64, 1024), "global": (0, 64, 1024)}


def main() -> None:
    flags = parse_flags(__doc__, [*DELAYS, "local"])

    def loss(*mode: str) -> float:
        command = [flags.troupe, "train", "-d", ROOT / "build/data/glosses.vw", "--json", *mode]
        return float(json.loads(run(command).stdout)["average_loss"])

    plain = loss()
    say(f"Without shards: {plain:.4f}\n")
    say("| Rule | Delay | 1 shard | 2 | 4 | 8 |\n|---|---|---|---|---|---|")
    ratios: dict[str, float] = {}
    for rule in flags.cases:
        for delay in DELAYS.get(rule, ("any",)):
            mode = ["--rule", rule, *(["--delay", str(delay)] if rule in DELAYS else [])]
            losses = {count: loss("--shards", str(count), *mode) for count in SHARDS}
            say(f"| `{rule}` | {delay} | {' | '.join(f'{x:.4f}' for x in losses.values())} |")
            ratios |= {f"{rule}_{delay}_{count}": x / plain for count, x in losses.items()}
    finish(ratios, flags.json)


if __name__ == "__main__":
    main()
