"""peak.py FILE COMMAND... runs a command and appends its peak resident KiB to FILE.

A child's peak starts at its parent's size, so this small process stands between the two.
"""

import os
import sys

if __name__ == "__main__":
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
    with open(sys.argv[1], "a") as peaks:
        print(usage.ru_maxrss, file=peaks)
    sys.exit(os.waitstatus_to_exitcode(status))
