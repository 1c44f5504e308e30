"""Input past these is set aside. Each is well above what the producers send."""

MEBIBYTE = 1 << 20

# SQS carries 1 MiB, and DMS cuts large values at 1 MB.
MESSAGE_BYTES = 16 * MEBIBYTE
JSON_DEPTH = 512
# Parsing takes memory for each value, however short.
JSON_VALUES = 2_000_000
WRAPPER_DEPTH = 8
# DMS writes files of up to 1 GB. This bounds an S3 object, and what any compressed file unpacks to.
OBJECT_BYTES = 2048 * MEBIBYTE
