"""What the tests of trials share."""

import csv

# It notes each call, and fails for some points.
BOWL = """#!/bin/sh
echo "$1" >> calls
case $2 in 0.3*) echo no luck >&2; exit 1;; esac
sleep "${PAUSE:-0}$(($1 * 7 % 5))e-3"
awk "BEGIN { print ($2 - 0.6)^2 + ($3 - 3)^2 / 9 }"
"""
SPACE = ["--param=a=real:0:1", "--param=k=int:0:9"]
SEARCH = ["evolve", "--command=./bowl {evaluation} {a} {k}", *SPACE, "--json", "--csv=all.csv"]


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))
