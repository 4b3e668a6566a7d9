"""Dictionaries, JSON, a regular expression and a sort."""

import json
import re

d: dict[str, int] = {}
for i in range(100_000):
    d[f"k{i * 7919 % 50021}"] = d.get(f"k{i % 977}", 0) + i % 13
text = json.dumps(d)
print(len(json.loads(text)), len(re.findall(r'k\d*7"', text)), sorted(d.items(), key=lambda p: p[::-1])[-2:])
