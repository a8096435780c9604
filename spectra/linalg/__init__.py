"""The only code that builds PETSc and SLEPc objects, and the kernels behind them."""
