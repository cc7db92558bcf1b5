"""The `asobi` command, with a module for each subcommand.

Every module here is imported for `--help`. To keep that quick, a command imports anything heavy inside its function.
A command's docstring is its help text.
"""
