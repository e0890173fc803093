"""Any other command. It gets named results after all if it leaves a new JUnit file in the tree."""

from doggedly.runners.junit import JUnit


class ExitCode(JUnit):
    name = "exit-code"
