"""What every game stands on: kernels, records, layouts, options, random streams and the registry."""
