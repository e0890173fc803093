"""The loops that agents share."""
