"""Vitest, which writes Jest's report."""

import re

from doggedly.runners.jest import Jest


class Vitest(Jest):
    name = "vitest"
    pattern = re.compile(r"(?<![\w.@-])vitest(?:\.mjs)?(?![\w./=:-])")

    def canary(self, source: bytes, token: str) -> str:
        """Vitest has globals only when a project asks for them."""
        hook = super().canary(source, token)
        if not re.search(rb"""from ["']vitest["']""", source):
            return hook
        hook = hook.replace("afterAll", f"afterAll{token}").replace("expect(", f"expect{token}(")
        return f'{hook}import {{ afterAll as afterAll{token}, expect as expect{token} }} from "vitest";\n'
