"""A worker: it answers each JSON line with one JSON line. Anything else goes to standard error."""
import json
import re
import sys

WEIGHTS = {"great": 2, "good": 1, "late": -1, "broken": -2}


def answer(text: str) -> dict[str, int | str]:
    words = re.findall(r"\w+", text.lower())
    if not words:
        return {"$error": "the review has no words"}
    return {"score": sum(WEIGHTS.get(word, 0) for word in words)}


for line in sys.stdin:
    print(json.dumps(answer(json.loads(line)["text"])), flush=True)
