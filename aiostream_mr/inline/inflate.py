"""Decodes short deflate streams (RFC 1951), and declines any that is damaged or unusual."""

from typing import Final

import cython

from aiostream_mr.inline.primitives import U64, Bytes, I64s, Size, bytes_of, copy, load64
from aiostream_mr.inline.short_streams import load_little, put_bytes, put_match, table_of
from aiostream_mr.inline.words import PADDING

LONGEST_STREAM: Final = 512
LONGEST_CODE: Final = 15
LONGEST_FIXED_CODE: Final = 9
END_OF_BLOCK: Final = 256
LITERAL_SYMBOLS: Final = 286
DISTANCE_SYMBOLS: Final = 30
LENGTH_SYMBOLS: Final = 19


@cython.final
@cython.cclass
class Huffman:
    """A canonical code, held as the count of codes of each length and the symbols in order."""

    views: object
    counts: I64s
    places: I64s
    symbols: I64s

    def __init__(self) -> None:
        self.views = views = [memoryview(bytearray(8 * size)) for size in (16, 16, 288)]
        self.counts, self.places = table_of(views[0]), table_of(views[1])
        self.symbols = table_of(views[2])

    @cython.cfunc
    @cython.nogil
    def build(self, lengths: Bytes, start: Size, count: Size) -> cython.bint:
        """Return whether the code is complete. Only then may it be used."""
        length: Size
        symbol: Size
        for length in range(LONGEST_CODE + 1):
            self.counts[length] = 0
        for symbol in range(count):
            if lengths[start + symbol]:
                self.counts[lengths[start + symbol]] += 1
        place: Size = 0
        covered: Size = 0
        for length in range(1, LONGEST_CODE + 1):
            self.places[length] = place
            place += self.counts[length]
            covered += self.counts[length] << (LONGEST_CODE - length)
        for symbol in range(count):
            length = lengths[start + symbol]
            if length:
                self.symbols[self.places[length]] = symbol
                self.places[length] += 1
        return covered == 1 << LONGEST_CODE

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def decode(self, bits: U64) -> Size:
        """Return 16 times the symbol that bits start with, plus the length of its code."""
        length: Size = 1
        place: Size = 0
        rank: Size = bits & 1
        while rank >= self.counts[length]:
            place += self.counts[length]
            rank = 2 * (rank - self.counts[length]) + cython.cast(Size, bits >> length & 1)
            length += 1
        return self.symbols[place + rank] << 4 | length


@cython.final
@cython.cclass
class Inflater:
    """Reads a padded copy of the stream, so its end is checked once for each symbol."""

    views: object
    stream: Bytes
    bit: Size
    end_bit: Size
    lengths: Bytes
    length_order: Bytes
    fixed_literals: I64s  # What `decode` gives for every nine bits.
    fixed_distances: Huffman
    literals: Huffman
    distances: Huffman

    def __init__(self) -> None:
        order = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15]
        fixed = [8] * 144 + [9] * 112 + [7] * 24 + [8] * 8 + [5] * 32
        self.views = views = [
            memoryview(bytearray(LONGEST_STREAM + PADDING)),
            memoryview(bytearray(fixed)),
            memoryview(bytearray(order)),
            memoryview(bytearray(8 << LONGEST_FIXED_CODE)),
        ]
        self.stream, self.lengths = bytes_of(views[0]), bytes_of(views[1])
        self.length_order, self.fixed_literals = bytes_of(views[2]), table_of(views[3])
        self.literals, self.distances, self.fixed_distances = Huffman(), Huffman(), Huffman()
        self.literals.build(self.lengths, 0, 288)
        self.fixed_distances.build(self.lengths, 288, 32)
        bits: Size
        for bits in range(1 << LONGEST_FIXED_CODE):
            self.fixed_literals[bits] = self.literals.decode(bits)

    @cython.cfunc
    @cython.nogil
    def inflate(self, data: Bytes, at: Size, end: Size, out: Bytes, to: Size, limit: Size) -> Size:
        """Decode exactly data[at:end] into out[to:limit]. Return where that ends, or -1."""
        if not 0 < end - at <= LONGEST_STREAM:
            return -1
        copy(self.stream, 0, data, at, end - at)
        self.bit, self.end_bit = 0, 8 * (end - at)
        first: Size = to
        is_last: Size = 0
        while not is_last:
            is_last = self.take(1)
            kind: Size = self.take(2)
            if kind == 0:
                to = self.stored_block(out, to, limit)
            elif kind == 1 or (kind == 2 and self.read_codes()):
                to = self.coded_block(kind == 1, out, first, to, limit)
            else:
                return -1
            if to < 0 or self.bit > self.end_bit:
                return -1
        return to if self.end_bit - self.bit < 8 else -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def peek(self) -> U64:
        return load64(self.stream, self.bit >> 3) >> (self.bit & 7)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take(self, count: Size) -> Size:
        number: Size = self.peek() & ((1 << count) - 1)
        self.bit += count
        return number

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_symbol(self, decoded: Size) -> Size:
        self.bit += decoded & 15
        return decoded >> 4

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def stored_block(self, out: Bytes, to: Size, limit: Size) -> Size:
        at: Size = (self.bit + 7) >> 3
        size: Size = load_little(self.stream, at, 2)
        self.bit = 8 * (at + 4 + size)
        if size + load_little(self.stream, at + 2, 2) != 0xFFFF:
            return -1
        if self.bit > self.end_bit or size > limit - to:
            return -1
        return put_bytes(out, to, self.stream, at + 4, size)

    @cython.cfunc
    @cython.nogil
    def read_codes(self) -> cython.bint:
        literals: Size = 257 + self.take(5)
        distances: Size = 1 + self.take(5)
        given: Size = 4 + self.take(4)
        index: Size
        for index in range(LENGTH_SYMBOLS):
            self.lengths[self.length_order[index]] = self.take(3) if index < given else 0
        return (
            literals <= LITERAL_SYMBOLS
            and distances <= DISTANCE_SYMBOLS
            and self.literals.build(self.lengths, 0, LENGTH_SYMBOLS)
            and self.read_lengths(literals + distances)
            and self.literals.build(self.lengths, 0, literals)
            and self.distances.build(self.lengths, literals, distances)
        )

    @cython.cfunc
    @cython.nogil
    def read_lengths(self, count: Size) -> cython.bint:
        """Read the lengths of both codes, while `literals` holds the code they are written in."""
        filled: Size = 0
        index: Size
        while filled < count:
            length: Size = self.take_symbol(self.literals.decode(self.peek()))
            repeats: Size = 1
            if length == 16:
                if not filled:
                    return False
                length, repeats = self.lengths[filled - 1], 3 + self.take(2)
            elif length > 16:
                repeats = 3 + self.take(3) if length == 17 else 11 + self.take(7)
                length = 0
            if repeats > count - filled or self.bit > self.end_bit:
                return False
            for index in range(filled, filled + repeats):
                self.lengths[index] = length
            filled += repeats
        return True

    @cython.cfunc
    @cython.nogil
    def coded_block(
        self, fixed: cython.bint, out: Bytes, first: Size, to: Size, limit: Size
    ) -> Size:
        while self.bit < self.end_bit:
            bits: U64 = self.peek()
            symbol: Size = self.take_symbol(
                self.fixed_literals[bits & 0x1FF] if fixed else self.literals.decode(bits)
            )
            if symbol == END_OF_BLOCK:
                return to
            if symbol >= LITERAL_SYMBOLS or to == limit:
                return -1
            if symbol < END_OF_BLOCK:
                out[to] = symbol
                to += 1
                continue
            size: Size = 258 if symbol == 285 else 3 + self.take_range(symbol - 257, 2)
            bits = self.peek()
            symbol = self.take_symbol(
                self.fixed_distances.decode(bits) if fixed else self.distances.decode(bits)
            )
            distance: Size = 1 + self.take_range(symbol, 1)
            if symbol >= DISTANCE_SYMBOLS or distance > to - first or size > limit - to:
                return -1
            to = put_match(out, to, distance, size)
        return -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def take_range(self, symbol: Size, shift: Size) -> Size:
        """Symbols stand for ranges, which double in width after every 2**shift of them."""
        extra: Size = (symbol >> shift) - 1
        if extra <= 0:
            return symbol
        return ((symbol - (extra << shift)) << extra) + self.take(extra)
