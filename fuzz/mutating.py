"""Changes one value at a time. Nearly every change of random bytes only breaks a file's syntax."""

import random
import re

import atheris

_VALUE = re.compile(rb'(?<=")[^"\n]*(?="[,:}\]\s/>])|[\w.*+%$-]+')
_ODD = (
    b"|0|-1|1.5|1e999|24:00|2400|99999999999999999999|null|true|[]|{}|[[]]|*|?|**|/|..|~|{|{path}"
    b"|{date:%}|%%|%%A|$$|$|#|'|\\\\|\\n|\\u0000|\\ud800|&#10;| |\xc2\xb2|\xd9\xa3|\xff|ALL|NONE"
).split(b"|")


def change_a_value(data: bytes, largest: int, seed: int) -> bytes:
    chance = random.Random(seed)
    if not (values := list(_VALUE.finditer(data))) or chance.random() < 0.25:
        return atheris.Mutate(data, largest)
    old, odd = chance.choice(values), chance.choice(_ODD)
    changed = atheris.Mutate(old[0], len(old[0]) + 16)
    new = chance.choice([odd, old[0] + odd, odd + old[0], changed, chance.choice(values)[0]])
    return (data[: old.start()] + new + data[old.end() :])[:largest]
