"""Publishes events to Kafka."""

from filebell.actions.kafka.action import make as make
