"""A thin function for each job, as `cli.commands` has a thin command."""
