"""One module for each format of export. `spectra.formats.export` picks among them."""
