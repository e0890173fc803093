"""Several versions of one change: making them, comparing their behaviour, and choosing one."""
