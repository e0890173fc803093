"""`build`: a planner, a tester, a coder and a reviewer change a git repository."""
