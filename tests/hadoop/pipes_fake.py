"""A Pipes binary in Python, which copies its records and misbehaves as $FAKE says.

Its reading and writing of messages is also the oracle for the kernels.
"""

import base64
import hmac
import os
import socket
import sys
import time
from pathlib import Path

# Each message's fields: i is a vint, b is bytes, f is a float and * is a list of bytes.
FIELDS = {0: "i", 1: "*", 2: "bb", 3: "bii", 4: "bb", 5: "ii", 6: "b", 7: "b", 8: "", 10: "bb"}
FIELDS |= {50: "bb", 51: "ibb", 52: "b", 53: "f", 54: "", 55: "ibb", 56: "ii", 57: "b"}


def vint(number):
    if -112 <= number <= 127:
        return number.to_bytes(1, signed=True)
    digits = (~number if number < 0 else number).to_bytes(8).lstrip(b"\0")
    return bytes([(0x88 if number < 0 else 0x90) - len(digits)]) + digits


def encoded(*fields):
    return b"".join(vint(x) if isinstance(x, int) else vint(len(x)) + x for x in fields)


def read_field(stream, kind):
    if kind == "f":
        return stream.read(4)
    number = int.from_bytes(stream.read(1), signed=True)
    if number < -120:
        number = ~int.from_bytes(stream.read(-120 - number))
    elif number < -112:
        number = int.from_bytes(stream.read(-112 - number))
    if kind == "*":
        return [read_field(stream, "b") for _ in range(number)]
    return stream.read(number) if kind == "b" else number


def messages(stream):
    while code := stream.read(1):
        yield (code[0], *(read_field(stream, kind) for kind in FIELDS[code[0]]))


def connect():
    port = int(os.environ["mapreduce.pipes.command.port"])  # noqa: SIM112
    return socket.create_connection(("127.0.0.1", port))


def wait_for_all(count):
    """Sleep until this many tasks are asleep at once."""
    Path(f"asleep-{os.getpid()}").touch()
    while len(list(Path().glob("asleep-*"))) < count:
        time.sleep(0.2)
        connect().close()


def main(how):
    names = sorted(name for name in os.environ if "pipes" in name)
    secret = Path(os.environ["hadoop.pipes.shared.secret.location"])  # noqa: SIM112
    print("mode", oct(secret.stat().st_mode & 0o777), *names)
    strays = [connect() for _ in range(3 * (how == "strays"))]
    for stray, words in zip(strays, [b"", b"\x39\x1c", b"GET / HTTP/1.1\r\n" * 9], strict=False):
        stray.sendall(words)
    link = connect()
    down, up = messages(link.makefile("rb")), link.makefile("wb")
    _, digest, _ = next(down)
    key = b"guess" if how == "impostor" else secret.read_bytes()
    link.sendall(encoded(57, base64.b64encode(hmac.digest(key, digest, "sha1"))))
    next(down)
    (_, texts), (_, *task) = next(down), next(down)
    conf = dict(zip(texts[::2], texts[1::2], strict=True))
    if how == "deaf":
        time.sleep(60)
    up.write(encoded(55, 0, b"fake", b"records"))
    for code, *fields in down:
        if code == 8:
            break
        if code == 6:
            key = fields[0]
        elif code in (4, 7):
            pair = (key, fields[0]) if code == 7 else fields[1].partition(b"\t")[::2]
            up.write(encoded(50, *pair) + encoded(56, 0, 1))
    if how == "conf":
        up.write(b"".join(encoded(50, name, value) for name, value in conf.items()))
    if how.startswith("linger"):
        wait_for_all(int(os.environ["TOGETHER"]))
    if how == "linger-and-fail" and conf[b"mapred.task.id"].endswith(b"_0"):
        sys.exit("first attempts fail")
    if how == "nap":
        time.sleep(2.2)
        if os.fork():
            os._exit(1)
        time.sleep(0.2)
    if how == "reduce-fails" and len(task) == 2 and Path("broken").exists():
        sys.exit("broken")
    up.write(bytes.fromhex(os.environ.get("LAST_WORDS", "36")))
    up.flush()
    sys.exit(1)


if __name__ == "__main__":
    main(os.environ.get("FAKE", ""))
