# For type checkers. `__init__.py` imports the same names, each on first use.
from spectra.api.estimator import SpectralCoclustering as SpectralCoclustering
from spectra.api.functions.clustering import (
    cluster as cluster,
)
from spectra.api.functions.clustering import (
    cocluster as cocluster,
)
from spectra.api.functions.clustering import (
    cut as cut,
)
from spectra.api.functions.clustering import (
    describe as describe,
)
from spectra.api.functions.embedding import (
    embed as embed,
)
from spectra.api.functions.embedding import (
    hits as hits,
)
from spectra.api.functions.embedding import (
    interpolate as interpolate,
)
from spectra.api.functions.embedding import (
    similar as similar,
)
from spectra.api.functions.embedding import (
    svd as svd,
)
from spectra.api.functions.files import (
    export as export,
)
from spectra.api.functions.files import (
    generate as generate,
)
from spectra.api.functions.files import (
    load as load,
)
from spectra.api.functions.files import (
    store as store,
)
from spectra.api.functions.ranking import compare as compare
from spectra.api.functions.ranking import lookup as lookup
from spectra.api.functions.ranking import pagerank as pagerank
from spectra.api.functions.showing import plot as plot
from spectra.api.functions.showing import report as report
from spectra.api.functions.structure import (
    components as components,
)
from spectra.api.functions.structure import (
    cores as cores,
)
from spectra.api.functions.structure import (
    order as order,
)
from spectra.api.functions.structure import (
    partition as partition,
)
from spectra.api.functions.structure import (
    stats as stats,
)
from spectra.api.part import Part as Part
from spectra.api.products import GraphFile as GraphFile
from spectra.api.products import Page as Page
from spectra.api.products import Picture as Picture
from spectra.api.ranks import world as world
from spectra.api.results import (
    Hits as Hits,
)
from spectra.api.results import (
    NodeValues as NodeValues,
)
from spectra.api.results import (
    Result as Result,
)
from spectra.api.results import (
    Scores as Scores,
)
from spectra.api.results import (
    SetScores as SetScores,
)
from spectra.api.results import (
    Summary as Summary,
)
from spectra.api.results import (
    Tree as Tree,
)
from spectra.api.results import (
    Vectors as Vectors,
)
from spectra.errors import (
    InputError as InputError,
)
from spectra.errors import (
    NotConvergedError as NotConvergedError,
)
from spectra.errors import (
    SpectraError as SpectraError,
)

__version__: str
