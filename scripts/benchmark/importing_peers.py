"""What people write to load an edge list without spectra: `importing_peers.py PEER FILE`."""

import sys

import numpy as np
import scipy.sparse


def pyarrow_and_scipy(path: str) -> scipy.sparse.csr_array:
    """Integer ids, taken as they are."""
    import pyarrow as pa
    from pyarrow import csv

    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=["source", "target"]),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types={"source": pa.int32(), "target": pa.int32()}),
    )
    return _matrix(*(column.to_numpy() for column in table.columns))


def pandas_and_scipy(path: str) -> scipy.sparse.csr_array:
    """Any names, numbered by `factorize`."""
    import pandas as pd

    frame = pd.read_csv(path, sep="\t", header=None, na_filter=False)
    codes, _ = pd.factorize(pd.concat([frame[0], frame[1]]))
    return _matrix(*np.split(codes, 2))


def _matrix(sources: np.ndarray, targets: np.ndarray) -> scipy.sparse.csr_array:
    size = int(max(sources.max(), targets.max())) + 1
    return scipy.sparse.csr_array((np.ones(len(sources), bool), (targets, sources)), (size, size))


if __name__ == "__main__":
    peer = {"pyarrow": pyarrow_and_scipy, "pandas": pandas_and_scipy}[sys.argv[1]]
    print(peer(sys.argv[2]).nnz)
