import os

# CI has no container image, so a real engine is tested only on request, as docs/sandbox.md describes.
if not os.environ.get("SANDBOX_TEST_IMAGE"):
    collect_ignore = ["test_container_hooks.py", "test_container_network.py"]
