"""Hands messages to a producer, and keeps count of what the broker has acknowledged."""

from collections.abc import Callable, Sequence
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from filebell.actions.kafka.client import Client, outage
from filebell.actions.kafka.cluster import FRAMING
from filebell.model import Delivery
from filebell.text import valid_unicode

ID_HEADER, PART_HEADER = "filebell-id", "filebell-part"


def _key(delivery: Delivery) -> bytes:
    """Keeps a file's versions, and a folder's parts, in one partition and so in order."""
    return valid_unicode(delivery.relpath).encode()


class Sending:
    def __init__(
        self, producer: Client, topic: str, limit: int, progress: Callable[[], None]
    ) -> None:
        self._progress = progress
        self._producer, self._topic, self._limit = producer, topic, limit
        self._awaited: dict[Delivery, int] = {}  # How many of its messages.
        self.acknowledged: list[Delivery] = []
        self.errors: dict[Delivery, KafkaError] = {}
        self.oversized: list[Delivery] = []  # And past splitting.

    def room(self, delivery: Delivery) -> int:
        return self._limit - FRAMING - len(_key(delivery))

    async def send(self, delivery: Delivery, bodies: Sequence[bytes]) -> None:
        key, hear = _key(delivery), partial(self._hear, delivery)
        if max(map(len, bodies)) + len(key) + FRAMING > self._limit:
            self.oversized.append(delivery)
            return
        self._awaited[delivery] = len(bodies)
        for number, body in enumerate(bodies, 1):
            headers = [(ID_HEADER, delivery.message_id)]
            if len(bodies) > 1:
                headers.append((PART_HEADER, f"{number}/{len(bodies)}"))
            if not self._offer(body, key, headers, hear):
                offer = partial(self._offer, body, key, headers, hear)
                await self._producer.wait(offer, patient=True)

    def _offer(self, body: bytes, key: bytes, headers: object, hear: object) -> bool:
        """Says whether the producer took it."""
        if self._producer.handle is None:
            return False
        try:
            self._producer.handle.produce(self._topic, body, key, headers=headers, callback=hear)
        except BufferError:
            return False
        except KafkaException as error:
            problem = f"no way to write to the topic {self._topic} ({error.args[0].str()})"
            raise outage(problem) from None
        return True

    def _hear(self, delivery: Delivery, error: KafkaError | None, _: object) -> None:
        if error is not None:
            self.errors.setdefault(delivery, error)
        if left := self._awaited.pop(delivery) - 1:
            self._awaited[delivery] = left
            self._progress()  # A folder is done only as a whole, however long its parts take.
        elif delivery not in self.errors:
            self.acknowledged.append(delivery)

    async def finish(self) -> None:
        # While the producer keeps trying, the broker can tell a repeat from a new message.
        await self._producer.wait(lambda: not self._awaited, patient=True)
