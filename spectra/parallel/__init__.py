"""What every distributed algorithm stands on: ownership, exchanges, sorting, errors, timing."""
