"""sort_engines.py ENGINE IN OUT COLUMN CORES MEGABYTES sorts a table that has no header.

Only the engine that is asked for is imported. 0 megabytes are no limit.
"""

import os
import sys


def with_duckdb(source: str, output: str, column: int, cores: int, megabytes: int) -> None:
    import duckdb

    database = duckdb.connect(config={"threads": cores, "temp_directory": f"{output}.spill"})
    if megabytes:
        database.execute(f"SET memory_limit = '{megabytes}MiB'")
    rows = f"FROM read_csv($source, header = false) ORDER BY {column}"
    database.execute(
        f"COPY ({rows}) TO $output (HEADER false)",
        {"source": source, "output": output},
    )


def with_polars(source: str, output: str, column: int, cores: int, _megabytes: int) -> None:
    os.environ["POLARS_MAX_THREADS"] = str(cores)
    import polars

    rows = polars.scan_csv(source, has_header=False)
    rows.sort(polars.nth(column - 1)).sink_csv(output, include_header=False)


def main() -> None:
    engine, source, output, *numbers = sys.argv[1:]
    column, cores, megabytes = map(int, numbers)
    {"duckdb": with_duckdb, "polars": with_polars}[engine](source, output, column, cores, megabytes)
    with open(output, "rb") as file:
        os.fsync(file.fileno())


if __name__ == "__main__":
    main()
