"""Amazon S3, and the stores that speak its protocol."""

from filebell.sources.s3.source import S3Source

__all__ = ["S3Source"]
