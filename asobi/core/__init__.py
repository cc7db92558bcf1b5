"""What every game is built on: kernels, records, layouts, options, random streams, files and the registry."""
