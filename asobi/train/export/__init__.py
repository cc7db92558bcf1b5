"""`asobi export`: converting a policy to another form."""
