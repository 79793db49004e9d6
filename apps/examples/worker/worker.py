"""troupe evolve --worker 'python3 worker.py' --param slope=real:-5:5 --param offset=real:-5:5"""

import json
import sys

data = [(x, 2 * x + 1) for x in range(100)]  # Load it once.
for line in sys.stdin:
    p = json.loads(line)["parameters"]
    loss = sum((p["slope"] * x + p["offset"] - y) ** 2 for x, y in data) / len(data)
    print(json.dumps({"value": loss}), flush=True)
