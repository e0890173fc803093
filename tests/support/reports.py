"""Test reports in shorthand."""

_MARKS = {
    "+": {"status": "passed"},
    "-": {"status": "failed", "message": "wrong"},
    "~": {"status": "skipped"},
    "!": {"status": "failed", "message": "NameError", "broken": True},
    "?": {"status": "failed", "message": "ImportError", "unloaded": True},
}


def report(words, **more):
    """`+passed -failed ~skipped !broken ?unloaded`. A test's file is what stands before `::`."""
    results = {word[1:]: {"file": word[1:].partition("::")[0], **_MARKS[word[0]]} for word in words.split()}
    red = any(result["status"] == "failed" for result in results.values())
    return {"named": True, "results": results, "exit_code": int(red), "output": "", "problem": None} | more
