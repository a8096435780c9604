"""One module for each format of input. `spectra.formats.reading` picks among them."""
