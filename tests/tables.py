"""Reading results the way another program would."""

import csv


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))


def read_scores(path):
    """{name: score}, in the file's order."""
    return {row["node"]: float(row["score"]) for row in read_rows(path)}
