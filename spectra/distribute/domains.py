"""The talk's domain order: URLs by reversed host, so that a site's pages stand together."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.parallel.columns import Text, as_text

_URL = r"(?s)^(?:[A-Za-z][\w+.-]*://|//)?(?:[^/?#@]*@)?(?P<host>[^/?#:]*?)\.?(?P<rest>[/?#:].*)?$"


def domain_keys(names: Text) -> Text:
    """Text that sorts by the host's labels, from last to first, and then by the rest of the URL."""
    parts = pc.extract_regex(names, _URL)
    labels = pc.split_pattern(pc.utf8_lower(pc.struct_field(parts, "host")), ".")
    offsets = labels.offsets.to_numpy()
    mirrored = np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets)) - np.arange(offsets[-1])
    backwards = pa.ListArray.from_arrays(offsets, labels.values.take(mirrored))
    # Separators below every letter put a host's own pages ahead of its subdomains.
    after_host, after_label = as_text(["\x01", "\x02"])
    hosts = pc.binary_join(backwards, after_label)
    return pc.binary_join_element_wise(hosts, pc.struct_field(parts, "rest"), after_host)
