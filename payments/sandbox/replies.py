"""An HTTP reply as one string of bytes, so that it leaves in one write."""

import json
from http import HTTPStatus


def reply(status: int, body: bytes, content_type: str, *headers: str) -> bytes:
    lines = (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        f"Content-Type: {content_type}",
        f"Content-Length: {len(body)}",
        *headers,
    )
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body


def as_json(data: object, status: int = 200) -> bytes:
    return reply(status, json.dumps(data).encode(), "application/json")


def error(status: int, message: str) -> bytes:
    return as_json({"error": message}, status)
