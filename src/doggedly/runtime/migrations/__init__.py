"""All knowledge of what earlier releases stored. The rest of doggedly reads only today's formats.

`schema` converts tables when the database is opened. `upgrades` converts a run's checkpoints when it is
next driven. A module such as `v0_3` holds the conversions that a release needs, as functions on plain data.
"""
